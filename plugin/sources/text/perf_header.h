/* The header lines of `perf script` text. */
#ifndef CALLBLAME_TEXT_PERF_HEADER_H
#define CALLBLAME_TEXT_PERF_HEADER_H

#include "sources/text/text.h"

/* What `-F +iregs` or `+uregs` prints first. */
#define CB_PERF_REGISTERS " ABI:"

/* The line that starts a sample. `perf script -F` can leave out any field. */
struct cb_perf_header {
	uint64_t pid, tid;
	struct cb_span command, task, time, period, event;
	struct cb_span rest; /* a tracepoint's fields, or the only frame */
	bool has_tid, has_time;
};

/* Whether a line starts a sample. Unless `sparse` is set, it must have fields enough to tell it
 * from any other line: a time, or a thread and an event. */
bool cb_perf_parse_header(struct cb_span line, bool sparse, struct cb_perf_header *ret);

/* Recent headers up to their events, since most differ from an earlier one only in their digits.
 * Zero is empty. */
struct cb_perf_shapes {
	struct cb_perf_shape {
		char text[128];
		size_t length;
		struct cb_perf_header header; /* its spans are in `text` */
	} items[8];
	size_t latest, oldest;
};

void cb_perf_shapes_add(struct cb_perf_shapes *shapes, struct cb_span line,
			const struct cb_perf_header *header);

/* Parses a header that has a known shape. `text` may go on past the line, and so does ret->rest.
 */
bool cb_perf_shapes_parse(struct cb_perf_shapes *shapes, struct cb_span text,
			  struct cb_perf_header *ret);

/* False unless the header has a time of that precision, as from `perf script --ns`. */
bool cb_perf_header_nanoseconds(const struct cb_perf_header *header, uint64_t *ret);

/* The frame that a recording without call graphs puts on the header line. It may be empty. */
struct cb_span cb_perf_header_frame(const struct cb_perf_header *header);

bool cb_perf_recognise(struct cb_span line, struct cb_span after);

#endif
