/* One allocator hands its work to another, and tail calls or a reused frame pointer hide that from
 * the inner one's stack. Unless it shows there, the allocation counts twice. */
#ifndef CALLBLAME_PERF_DELEGATION_H
#define CALLBLAME_PERF_DELEGATION_H

#include "hosts/perf/stack.h"

enum cb_delegation { CB_NEVER, CB_SOMETIMES, CB_ALWAYS };

/* Whether a call to `outer` leads to `inner`. */
enum cb_delegation cb_delegation(const struct cb_function *outer, const struct cb_function *inner);

/* A call that a probe at an allocator's entry saw. */
struct cb_allocation {
	uint32_t tid;
	uint64_t probe; /* tells the probes apart */
	bool sized;
	uint64_t bytes;
};

struct cb_last_call;

/* Remembers each thread's latest allocation. Zero, given code, is ready. */
struct cb_delegations {
	struct cb_code *code;
	struct cb_map tids;
	CB_ARRAY(struct cb_last_call) threads;
	uint64_t doubtful; /* calls counted on their own that may have been part of another */
};

/* If the thread's last call led to this one, puts this one's leaf on that one's stack. Sets
 * *repeat if this is that very call, seen by a second probe under another of its names. */
struct cb_error *cb_delegations_apply(struct cb_delegations *delegations,
				      const struct cb_allocation *call, struct cb_stack *stack,
				      bool *repeat);

void cb_delegations_deinit(struct cb_delegations *delegations);

#endif
