#include "sources/perf/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "binary/debug_file.h"
#include "binary/preload.h"
#include "sources/perf/repeats.h"

static struct cb_error *state(struct cb_perf_reader *reader, const struct cb_perf_record *record)
{
	struct cb_stack_sample sample;
	CB_TRY(cb_perf_source_read(&reader->source, record, &sample));
	if (sample.event)
		CB_TRY(reader->handle(reader->context, &sample));
	struct cb_error *err = reader->machine.err;
	reader->machine.err = NULL;
	return err;
}

/* A sample that reads a group's counters stands for one of each event that has moved. */
static struct cb_error *state_readings(struct cb_perf_reader *reader, struct cb_perf_record *record,
				       struct cb_readings *readings)
{
	struct cb_attrs *attrs = &reader->source.header.attrs;
	while (readings->bytes.left) {
		struct cb_bytes reading = cb_take(&readings->bytes, readings->stride);
		struct cb_bytes before_id = cb_take(&reading, readings->id_offset);
		uint64_t value = cb_take_u64(&before_id);
		struct cb_counter *counter = cb_attrs_counter(attrs, cb_take_u64(&reading));
		if (!counter)
			continue;
		record->event_name = attrs->items[counter->attr].name;
		record->period = value > counter->value ? value - counter->value : 0;
		counter->value = value;
		if (record->period)
			CB_TRY(state(reader, record));
	}
	return NULL;
}

/* `raw` is aligned. A `chain` replaces its own. */
static struct cb_error *take_sample(struct cb_perf_reader *reader, const struct cb_raw_record *raw,
				    struct cb_weight weight, bool may_wait, const uint64_t *chain,
				    size_t length)
{
	const struct cb_attr *attr = cb_attrs_of(&reader->source.header.attrs, raw);
	struct cb_perf_record record;
	struct cb_readings readings = { 0 };
	if (!attr || !cb_attr_parse_sample(attr, raw, &record, &readings)) {
		reader->unreadable++;
		reader->source.header.damaged = true;
		return NULL;
	}
	if (may_wait && cb_awaits_chain(&record))
		return cb_deferred_hold(&reader->deferred, raw, &record);
	record.ticket = (struct cb_ticket){ (uint16_t)weight.ticket, .again = weight.count };
	if (weight.count) {
		record.repeats = (uint16_t)(weight.count - 1);
		record.period = weight.period;
	}
	if (chain) {
		record.chain = chain;
		record.chain_length = length;
	}
	CB_TRY(cb_machine_locate(&reader->machine, &record));
	return readings.stride ? state_readings(reader, &record, &readings)
			       : state(reader, &record);
}

static struct cb_error *take_deferred(void *reader, const struct cb_raw_record *raw,
				      const uint64_t *chain, size_t length)
{
	return take_sample(reader, raw, (struct cb_weight){ 0 }, false, chain, length);
}

static struct cb_error *take_record(void *context, const struct cb_raw_record *given,
				    struct cb_weight weight)
{
	struct cb_perf_reader *reader = context;
	if (given->header.type != PERF_RECORD_SAMPLE) {
		CB_TRY(cb_deferred_release(&reader->deferred, given));
		return cb_machine_apply(&reader->machine, given);
	}
	struct cb_raw_record raw = *given;
	if ((uintptr_t)raw.body.at % sizeof(uint64_t))
		raw.body.at = memcpy(reader->aligned, raw.body.at, raw.body.left);
	return take_sample(reader, &raw, weight, true, NULL, 0);
}

static struct cb_error *deliver(void *reader, const struct cb_raw_record *record)
{
	return take_record(reader, record, (struct cb_weight){ 0 });
}

struct cb_error *cb_perf_reader_init(struct cb_perf_reader *reader, struct cb_profile *profile,
				     const struct cb_settings *settings, cb_sample_handler *handle,
				     void *context)
{
	cb_perf_cache_folder(&reader->cache);
	cb_perf_source_init(&reader->source, profile, settings);
	reader->machine.header = &reader->source.header;
	reader->machine.build_id_cache = cb_buf_text(&reader->cache);
	reader->order =
		(struct cb_order){ &reader->source.header.attrs, deliver, .context = reader };
	reader->deferred = (struct cb_deferred){ take_deferred, .context = reader };
	reader->least_shared = 2u << 20;
	reader->handle = handle;
	reader->context = context;
	return cb_buf_check(&reader->cache);
}

static struct cb_error *scan_part(struct cb_perf_reader *reader, struct cb_scan scan,
				  const char *name)
{
	struct cb_profile *profile = reader->source.events.profile;
	scan.progress = &profile->progress;
	scan.in_rounds = !reader->source.header.directory;
	struct cb_recording *header = &reader->source.header;
	bool done = false;
	if (cb_repeats_suit(header) && scan.end - scan.offset >= reader->least_shared)
		CB_TRY(cb_repeats_scan(&scan, header, profile->files.preload, take_record, reader,
				       &done));
	if (!done) {
		cb_preload_start(profile->files.preload);
		CB_TRY(cb_scan(&scan, header, &reader->order));
	}
	return scan.damage ? cb_profile_note(profile, CB_LOSS,
					     "%s is damaged at byte %" PRIu64
					     ", and the rest of its samples are missing",
					     name, scan.damage)
			   : NULL;
}

static struct cb_error *read_file(struct cb_perf_reader *reader, int fd, const char *name)
{
	struct cb_recording *header = &reader->source.header;
	CB_TRY(cb_perf_source_read_header(&reader->source, fd));
	if (header->foreign)
		return NULL;
	if (!header->data_end)
		return cb_error_new("not a perf recording");
	return scan_part(reader,
			 (struct cb_scan){ fd, header->data_start, .end = header->data_end }, name);
}

static struct cb_error *open_part(struct cb_perf_reader *reader, const char *path, int *ret)
{
	CB_TRY(CB_RESERVE(&reader->parts, reader->parts.count + 1));
	CB_TRY(cb_open_regular(path, ret));
	reader->parts.items[reader->parts.count++] = *ret;
	return NULL;
}

/* The header is in "data", and each of perf's threads has a file from "data.0" on. */
static struct cb_error *read_directory(struct cb_perf_reader *reader, const char *path)
{
	CB_SCOPED(cb_buf, part);
	cb_buf_printf(&reader->kallsyms, "%s/kcore_dir/kallsyms", path);
	cb_buf_printf(&part, "%s/data", path);
	CB_TRY(cb_buf_check(&reader->kallsyms));
	CB_TRY(cb_buf_check(&part));
	if (!access(reader->kallsyms.data, R_OK))
		reader->machine.kallsyms = reader->kallsyms.data;
	int fd;
	CB_TRY(open_part(reader, part.data, &fd));
	CB_TRY(read_file(reader, fd, part.data));

	size_t count = 0;
	DIR *folder = opendir(path);
	if (!folder)
		return cb_error_os(errno, "cannot open it");
	for (const struct dirent *entry; (entry = readdir(folder));) {
		uint64_t number;
		count += cb_starts_with(entry->d_name, "data.") &&
			 cb_parse_u64(entry->d_name + strlen("data."), &number);
	}
	closedir(folder);
	reader->source.header.cut |= reader->source.header.directory && !count;
	reader->source.header.directory = true;
	for (size_t i = 0, length = part.length; i < count; i++) {
		cb_buf_truncate(&part, length);
		cb_buf_printf(&part, ".%zu", i);
		CB_TRY(cb_buf_check(&part));
		CB_TRY(open_part(reader, part.data, &fd));
		CB_TRY(scan_part(reader, (struct cb_scan){ fd, .end = INT64_MAX }, part.data));
	}
	return NULL;
}

static struct cb_error *read_lone_file(struct cb_perf_reader *reader, int fd, const char *name)
{
	CB_TRY(read_file(reader, fd, name));
	return reader->source.header.directory
		       ? cb_error_new(
				 "its samples are in the files beside it; name their directory")
		       : NULL;
}

struct cb_error *cb_perf_reader_read_path(struct cb_perf_reader *reader, const char *path)
{
	struct stat status;
	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return read_directory(reader, path);
	int fd;
	CB_TRY(open_part(reader, path, &fd));
	return read_lone_file(reader, fd, path);
}

/* Where perf wrote to a file, what explains the records comes after them. */
static struct cb_error *read_copy(struct cb_perf_reader *reader, struct cb_lines *lines)
{
	if (!(reader->copy = tmpfile()))
		return cb_error_os(errno, "cannot make a temporary file");
	do {
		CB_TRY(cb_lines_fill(lines, 1));
		size_t length = (size_t)(lines->end - lines->start);
		if (fwrite(lines->start, 1, length, reader->copy) != length || fflush(reader->copy))
			return cb_error_os(errno, "cannot write a temporary copy");
		lines->start = lines->end;
	} while (!lines->at_end);
	return read_lone_file(reader, fileno(reader->copy), lines->path);
}

static struct cb_error *read_pipe(void *context, uint8_t *room, size_t *size)
{
	struct cb_lines *lines = context;
	CB_TRY(cb_lines_fill(lines, 1));
	*size = MIN(*size, (size_t)(lines->end - lines->start));
	memcpy(room, lines->start, *size);
	lines->start += *size;
	return NULL;
}

struct cb_error *cb_perf_reader_read_lines(struct cb_perf_reader *reader, struct cb_lines *lines)
{
	CB_TRY(cb_lines_fill(lines, CB_PERF_PIPE_HEADER));
	struct cb_bytes start = cb_bytes_of(lines->start, (size_t)(lines->end - lines->start));
	cb_take(&start, strlen(CB_PERF_MAGIC));
	if (cb_take_u64(&start) != CB_PERF_PIPE_HEADER)
		return read_copy(reader, lines);
	lines->start += CB_PERF_PIPE_HEADER;
	return scan_part(reader,
			 (struct cb_scan){ .offset = CB_PERF_PIPE_HEADER,
					   .read = read_pipe,
					   .context = lines },
			 lines->path);
}

struct cb_error *cb_perf_reader_finish(struct cb_perf_reader *reader)
{
	CB_TRY(cb_order_finish(&reader->order));
	CB_TRY(cb_deferred_release(&reader->deferred, NULL));
	if (reader->unreadable)
		CB_TRY(cb_profile_note(reader->source.events.profile, CB_LOSS,
				       "%" PRIu64 " samples of the perf recording are damaged, and "
				       "are left out",
				       reader->unreadable));
	return cb_perf_source_finish(&reader->source);
}

void cb_perf_reader_deinit(struct cb_perf_reader *reader)
{
	cb_order_deinit(&reader->order);
	cb_deferred_deinit(&reader->deferred);
	cb_machine_deinit(&reader->machine);
	cb_perf_source_deinit(&reader->source);
	CB_EACH (part, &reader->parts)
		close(*part);
	free(reader->parts.items);
	cb_fclose_guard(&reader->copy);
	cb_buf_deinit(&reader->cache);
	cb_buf_deinit(&reader->kallsyms);
}
