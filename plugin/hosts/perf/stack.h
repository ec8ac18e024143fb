/* Builds a sample's stack, with the callers that a frame-pointer chain leaves out. */
#ifndef CALLBLAME_PERF_STACK_H
#define CALLBLAME_PERF_STACK_H

#include "hosts/perf/code.h"
#include "hosts/perf/dump.h"

/* A sample, and what its probe says about it. Whatever is unknown is 0. */
struct cb_hit {
	const struct cb_perf_sample *sample;
	bool probe;	   /* it stands for a call */
	bool trapped;	   /* by a uprobe, whose chain the kernel may have added the caller to */
	bool branch_stack; /* the user's part of the stack is in the branches */
	uint64_t returned; /* in a return probe, the function's address */
	uint64_t caller;   /* the return address, from a field */
	const struct cb_dumps *dump; /* its chain stands in for the sample's */
};

struct cb_frames {
	cb_frame *items; /* leaf first */
	size_t count, capacity;
};

struct cb_stack {
	struct cb_frames frames;
	struct cb_spot leaf;
	bool at_entry;	       /* of a probed function; the rest is set only then */
	struct cb_spot caller; /* the return address, if it is known exactly */
	const uint64_t *chain; /* the addresses after those two; borrowed from the sample */
	size_t chain_length;
	struct cb_spot chain_start; /* the first of them */
};

/* Whether the chain of a stack at an entry leads nowhere, as it does when some function has put
 * the frame pointer to other uses. */
static inline bool cb_stack_is_broken(const struct cb_stack *stack)
{
	return !stack->chain_length || stack->chain_start.site->function->name->unknown;
}

enum cb_belief { CB_UNSURE, CB_NO, CB_YES };

/* Zero, given code, builds exactly perf's chain. */
struct cb_unwinder {
	struct cb_code *code;
	bool recover;
	cb_frame gap;
	enum cb_belief kernel_adds_caller[CB_OPENINGS];
};

/* Turns recovery on, for a recording made under this kernel release, which may be "". */
struct cb_error *cb_unwinder_recover(struct cb_unwinder *unwinder, const char *release);

/* Replaces the stack, reusing its memory. It has at least one frame. */
struct cb_error *cb_unwind(struct cb_unwinder *unwinder, const struct cb_hit *hit,
			   struct cb_stack *stack);

#endif
