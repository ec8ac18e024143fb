/* What a trace or a probe saw a thread do to the heap. A source states these in order of time. */
#ifndef CALLBLAME_SOURCES_HEAP_STEP_H
#define CALLBLAME_SOURCES_HEAP_STEP_H

#include "callblame/profile.h"

enum cb_step_kind {
	CB_NO_STEP,
	CB_STEP_FREE,	  /* a call is about to free `block` */
	CB_STEP_ALLOCATE, /* the call at `node` asks for `size` bytes, to replace `block` if any */
	CB_STEP_STORE,	  /* an allocator writes `block` to `place` */
	CB_STEP_RETURN,	  /* an allocator returns `block`, or a status */
	CB_STEP_UNMAP,	  /* the `size` bytes at `block` are about to go, with any pool's blocks */
	CB_STEP_START, /* of a thread, or of a forked process, which ends any other with its id */
	CB_STEP_EXIT,  /* of a thread */
	CB_STEP_EXEC,
};

struct cb_heap_step {
	enum cb_step_kind kind;
	uint8_t heap;	    /* of a free or an allocation: 0 for malloc's, or a pool's number */
	bool spares_carved; /* the free is a C allocator's, so not of a block that was cut from one
			     */
	cb_node node;	    /* in that heap's event */
	struct cb_task task;
	uint64_t time; /* nanoseconds */
	/* It is higher in a deeper call, and the same at a call's return as at its entry. */
	uint64_t level;
	uint64_t caller; /* the return address, if a tail call can have its caller's level */
	uint64_t block, size;
	uint64_t place; /* where a function such as posix_memalign is to put the block */
};

struct cb_heap_steps {
	struct cb_heap_step *items;
	size_t count, capacity;
};

typedef struct cb_error *cb_step_handler(void *context, const struct cb_heap_step *step);

#endif
