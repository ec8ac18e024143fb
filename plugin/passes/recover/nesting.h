/* Puts an allocator's hit beneath the thread's previous one, where that led to it. */
#ifndef CALLBLAME_RECOVER_NESTING_H
#define CALLBLAME_RECOVER_NESTING_H

#include "passes/recover/chain.h"

/* Zero, given `code`, is ready. */
struct cb_nesting {
	struct cb_code_index *code;
	struct cb_prior_hits prior_hits;
	uint64_t doubtful; /* calls counted on their own that may have been part of another */
};

/* If the thread's last hit led to this one, puts this one's leaf on that one's stack. Sets *repeat
 * if both hits are one call, seen by two probes under two of its names. */
struct cb_error *cb_nesting_apply(struct cb_nesting *nesting, uint64_t tid,
				  const struct cb_allocator_hit *call,
				  struct cb_sampled_stack *stack, bool *repeat);

#endif
