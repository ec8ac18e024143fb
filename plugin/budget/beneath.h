/* The watched calls that were made beneath the functions that some patterns match. */
#ifndef CALLBLAME_BUDGET_BENEATH_H
#define CALLBLAME_BUDGET_BENEATH_H

#include "callblame/view.h"

#define CB_TAIL_CALL_ADVICE "build with -fno-optimize-sibling-calls"

/* From the weakest to the strongest. */
enum cb_evidence {
	CB_NOT_BENEATH,
	CB_INLINES_LOST,      /* a match may be inlined in one of its functions */
	CB_FRAMES_LOST,	      /* the stack has a gap, which may hold a match */
	CB_MAYBE_TAIL_CALLED, /* a match may have jumped to one of its functions */
	CB_TAIL_CALLED,	      /* a match was entered from one of its calls, and jumps to the next */
	CB_ON_STACK,
};

struct cb_call_beneath {
	const struct cb_view *view;
	cb_node node;  /* the watched function's */
	cb_node place; /* the innermost that has the evidence */
	enum cb_evidence evidence;
	uint64_t count, bytes;
};

/* Zero is empty. */
struct cb_calls_beneath {
	struct cb_call_beneath *items; /* the strongest evidence first, and then the most calls */
	size_t count, capacity;
};

/* A call that several watches count is listed once. No report may use the views afterwards. */
struct cb_error *cb_calls_beneath_init(struct cb_calls_beneath *calls, const struct cb_views *views,
				       const struct cb_patterns *patterns);

static inline void cb_calls_beneath_deinit(struct cb_calls_beneath *calls)
{
	free(calls->items);
}

#endif
