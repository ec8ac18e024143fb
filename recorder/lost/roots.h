/* Follows the roots. A missed root would make a block in use look lost, so all memory that can hold
 * a pointer is one, unless it is known to be an allocator's, the recorder's or a dead stack. */
#ifndef CALLBLAME_RECORDER_LOST_ROOTS_H
#define CALLBLAME_RECORDER_LOST_ROOTS_H

#include "recorder/lost/marks.h"

struct cb_roots {
	struct cb_marks *marks;
	const struct cb_held_thread *exiting; /* the thread that exits, or NULL */
	const struct cb_held_thread *held;
	const struct cb_addresses *heaps; /* followed by the program's own mappings */
	const uintptr_t *values;	  /* of the signals that wait for the held threads */
	size_t held_count, heap_count, own_count, value_count;
};

enum cb_scan_result cb_roots_follow(const struct cb_roots *roots);

#endif
