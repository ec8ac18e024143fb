/* The text formats: each input is read as it is recognised, and as one format by force. */
#include "callblame/read_text.h"
#include "fuzz.h"

static void read_as(enum cb_source format, const uint8_t *data, size_t size)
{
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_lines, lines);
	profile.keep_tasks = size & 1;
	profile.keep_offsets = size & 2;
	fuzz_must(cb_lines_init(&lines, fuzz_file(data, size), "input"));
	if (fuzz_accepted(cb_read_text(&profile, &lines, format, NULL)))
		fuzz_reports(&profile, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum cb_source formats[] = { CB_SOURCE_PERF_SCRIPT, CB_SOURCE_DTRACE,
						  CB_SOURCE_BPFTRACE,	 CB_SOURCE_BCC,
						  CB_SOURCE_JAVA,	 CB_SOURCE_FOLDED };
	read_as(CB_SOURCE_AUTO, data, size);
	read_as(formats[size % CB_COUNT(formats)], data, size);
	return 0;
}
