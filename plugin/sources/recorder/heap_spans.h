/* Where a process's heap blocks are, from the upper levels of its recorder's table of blocks. That
 * takes 24 KiB of reading for each 64 MiB of heap, and the process does nothing for it. */
#ifndef CALLBLAME_RECORDER_HEAP_SPANS_H
#define CALLBLAME_RECORDER_HEAP_SPANS_H

#include "callblame/util.h"

/* A live block of 64 KiB or more, or else 64 KiB in which smaller ones have been. */
struct cb_heap_span {
	uint64_t start, end;
	uint32_t tally; /* the reference of a block's, or 0 */
};

/* By their starts. Zero is empty. */
struct cb_heap_spans {
	struct cb_heap_span *items;
	size_t count, capacity;
};

/* `table` is the address of the cb_blocks. It stops at memory that cannot be read. */
struct cb_error *cb_heap_spans_read(struct cb_heap_spans *spans, pid_t pid, uint64_t table);

void cb_heap_spans_deinit(struct cb_heap_spans *spans);

#endif
