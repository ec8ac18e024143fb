/* A perf recording, as a file or as a pipe. The files that it names are left unopened. */
#include "fuzz.h"
#include "sources/perf/reader.h"

static struct cb_error *look_at(void *context, const struct cb_stack_sample *sample)
{
	volatile size_t *sum = context;
	*sum += strlen(sample->task.command);
	CB_EACH (at, sample->chain) {
		struct cb_place place = { 0 };
		if (sample->space.find(sample->space.context, at->address, &place))
			*sum += strlen(place.path) + (place.symbol ? strlen(place.symbol) : 0);
	}
	if (sample->copy && sample->copy->bytes && sample->copy->size)
		*sum += sample->copy->bytes[sample->copy->size - 1];
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CB_SCOPED(cb_settings, settings);
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_lines, lines);
	CB_SCOPED(cb_perf_reader, reader);
	size_t sum = 0;
	int fd = fuzz_file(data, size);
	fuzz_must(cb_settings_init(&settings));
	fuzz_must(cb_settings_set(&settings, "report", "top"));
	fuzz_must(cb_lines_init(&lines, fd, "input"));
	fuzz_must(cb_perf_reader_init(&reader, &profile, &settings, look_at, &sum));
	reader.machine.kallsyms = "";
	reader.least_shared *= size / 2 % 2;
	if (fuzz_accepted(size % 2 ? cb_perf_reader_read_lines(&reader, &lines)
				   : cb_perf_reader_read_path(&reader, fuzz_path(fd).text)) &&
	    fuzz_accepted(cb_perf_reader_finish(&reader)) && profile.scopes.count)
		fuzz_reports(&profile, size);
	return 0;
}
