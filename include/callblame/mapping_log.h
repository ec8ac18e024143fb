/* How the recorder tells the command of a process's calls to mmap, mremap, munmap and brk.
 *
 * Each thread appends to a log of its own, after the call has returned, and takes a new log when
 * that is full. A counter in the process's chunk numbers the events of all threads. */
#ifndef CALLBLAME_MAPPING_LOG_H
#define CALLBLAME_MAPPING_LOG_H

#include "callblame/recorder.h"

enum cb_mapping_flag {
	CB_MAPS_FILE = 1 << 0,
	CB_MAPS_STACK = 1 << 1,		/* MAP_STACK */
	CB_MAPS_BREAK = 1 << 2,		/* brk, which sbrk calls */
	CB_MAPS_FOR_ALLOCATOR = 1 << 3, /* beneath a counted allocation */
};

/* One call removed the first range, and then added the second. Either may be empty. */
struct cb_mapping_event {
	_Atomic uint64_t number; /* from 1; it is stored last */
	/* The last number taken before the call began. Another thread may map the removed addresses
	 * again and log that first, so the event removes only ranges up to this number. */
	uint64_t after;
	uint64_t old_start, old_size;
	uint64_t start, size;
	uint32_t tally; /* the reference of the calling context, or 0 */
	uint32_t flags; /* enum cb_mapping_flag */
};

/* Its chunk is CB_SMALLEST_UNIT long, and is pushed on its process's `mapping_logs`. */
struct cb_mapping_log {
	struct cb_chunk chunk;
	struct cb_mapping_event events[];
};

#define CB_LOG_EVENTS                                                                              \
	((CB_SMALLEST_UNIT - sizeof(struct cb_chunk)) / sizeof(struct cb_mapping_event))

#endif
