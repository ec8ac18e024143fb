/* The lines of `perf script` text that hold frames, and the source lines beneath them. */
#ifndef CALLBLAME_TEXT_PERF_FRAME_H
#define CALLBLAME_TEXT_PERF_FRAME_H

#include "sources/text/perf_callers.h"
#include "sources/text/perf_probe.h"

/* Zero is the start of the input. */
struct cb_perf_frames {
	bool has_modules; /* frames end with one */
	bool in_header;	  /* the stack is from the header line, and yields to any frames beneath */
	/* The latest frames are inlined at this address, into a function that is yet to come. */
	size_t inlined;
	uint64_t address;
	struct cb_perf_hit *hit;	/* the one that the frames belong to, or NULL */
	struct cb_perf_callers callers; /* if they belong to none */
};

/* Sets *ret to what a frame's line stands for, or to NULL if it is no frame. */
struct cb_error *cb_perf_parse_frame(struct cb_text *text, struct cb_perf_frames *frames,
				     struct cb_span line, struct cb_cached **ret);

struct cb_error *cb_perf_push_frame(struct cb_text *text, struct cb_perf_frames *frames,
				    struct cb_cached *line);

/* Pushes the frames that were seen before straight from the buffer: nearly all of the input. */
struct cb_error *cb_perf_push_known(struct cb_text *text, struct cb_perf_frames *frames);

/* "  file.c:12", or "  libc.so.6[2724a]" where perf has no line; either may add " (inlined)". */
bool cb_perf_is_source_line(struct cb_span line);

/* Applies such a line to the latest frame. */
struct cb_error *cb_perf_read_source_line(struct cb_text *text, struct cb_perf_frames *frames,
					  struct cb_span line);

/* "|12       p = malloc(40);", from -F +srccode. */
bool cb_perf_is_source_code(struct cb_span line);

/* Follows the last frame at an address, which is the stack's at `depth`. perf calls that inlined
 * too if its name in the debug information is not its symbol's. */
struct cb_error *cb_perf_end_inlining(struct cb_text *text, struct cb_perf_frames *frames,
				      size_t depth);

#endif
