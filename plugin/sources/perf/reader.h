/* Reads a perf recording as it goes by, and states each sample in order of time. */
#ifndef CALLBLAME_PERF_READER_H
#define CALLBLAME_PERF_READER_H

#include "callblame/lines.h"
#include "sources/perf/deferred.h"
#include "sources/perf/machine.h"
#include "sources/perf/scan.h"
#include "sources/perf/source.h"

typedef struct cb_error *cb_sample_handler(void *context, const struct cb_stack_sample *sample);

/* Zero is ready for cb_perf_reader_init(). It points into itself, and so cannot be moved. */
struct cb_perf_reader {
	struct cb_perf_source source;
	struct cb_machine machine;
	struct cb_order order;
	struct cb_deferred deferred;
	cb_sample_handler *handle;
	void *context;
	uint64_t least_shared; /* the fewest bytes of records that are worth a second thread */
	uint64_t unreadable;   /* samples */
	CB_ARRAY(int) parts;   /* the files of a directory */
	FILE *copy;
	struct cb_buf cache, kallsyms;
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct cb_error *cb_perf_reader_init(struct cb_perf_reader *reader, struct cb_profile *profile,
				     const struct cb_settings *settings, cb_sample_handler *handle,
				     void *context);

/* Reads a regular file, or the directory of `perf record --threads` or --kcore. If
 * source.header.foreign is set afterwards, it has read no samples. */
struct cb_error *cb_perf_reader_read_path(struct cb_perf_reader *reader, const char *path);

/* The same for a pipe or a gzipped file, buffered from its first byte. */
struct cb_error *cb_perf_reader_read_lines(struct cb_perf_reader *reader, struct cb_lines *lines);

/* Delivers the samples that are waiting, and adds the notes. */
struct cb_error *cb_perf_reader_finish(struct cb_perf_reader *reader);

void cb_perf_reader_deinit(struct cb_perf_reader *reader);

#endif
