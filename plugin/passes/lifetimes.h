/* Pairs allocations with their returns and their frees, for the sources that record events. It
 * gives `peak`, `leaked`, `temporary` and the timeline, as the recorder does for `run`. */
#ifndef CALLBLAME_PASSES_LIFETIMES_H
#define CALLBLAME_PASSES_LIFETIMES_H

#include "passes/stack_filter.h"
#include "passes/suppress.h"
#include "sources/heap_step.h"

struct cb_heap_owner;
struct cb_heap_thread;

/* Zero is ready for cb_lifetimes_init(). */
struct cb_lifetimes {
	struct cb_profile *profile;
	struct cb_event *event; /* of malloc's heap */
	struct cb_event *pools[CB_MOST_POOLS];
	const struct cb_settings *settings;
	bool focuses; /* what FOCUS and EXCLUDE keep gets a peak of its own */
	struct cb_stack_filter filters[1 + CB_MOST_POOLS]; /* by heap */
	struct cb_runtime_blocks runtime;
	CB_KEYED(struct cb_heap_owner) processes;
	CB_KEYED(struct cb_heap_thread) threads;
	uint64_t serial;
	bool adds_to_blank; /* an earlier input has calls in the event, and no lifetimes */
	/* An allocator that gave a block which no step named, or NULL. */
	const struct cb_name *unpaired;
	uint64_t reused; /* blocks that were freed out of sight, and whose addresses came again */
};

/* It comes before this input adds anything to the event. `settings` may be NULL. */
void cb_lifetimes_init(struct cb_lifetimes *lifetimes, const struct cb_settings *settings,
		       struct cb_code_index *code, struct cb_event *event);

/* Sets *ret to the event for a pool's nodes, which has the pool's title for a name. */
struct cb_error *cb_lifetimes_pool(struct cb_lifetimes *lifetimes, unsigned number,
				   struct cb_event **ret);

/* A cb_step_handler, whose context is a cb_lifetimes. It also counts a pool's calls, since one
 * within another is left out. */
struct cb_error *cb_lifetimes_step(void *context, const struct cb_heap_step *step);

/* Adds the values of the processes that are left. If `lack` is not NULL, the steps were not all
 * there: the event then has no such values, and `lack` is the advice on how to get them. */
struct cb_error *cb_lifetimes_finish(struct cb_lifetimes *lifetimes, const char *lack);

void cb_lifetimes_deinit(struct cb_lifetimes *lifetimes);

#endif
