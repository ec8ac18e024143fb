/* Follows values through one function: its arguments into the sizes that it asks for, and
 * the blocks that it gets into its result. All code given here must have an architecture. */
#ifndef CALLBLAME_BINARY_DATAFLOW_H
#define CALLBLAME_BINARY_DATAFLOW_H

#include "callblame/arch.h"

enum cb_callee_kind {
	CB_CALLEE_OTHER,
	CB_CALLEE_ALLOCATES,
	CB_CALLEE_POINTER,	 /* it could be anything */
	CB_CALLEE_RETURNS_FIRST, /* its result is made from its first argument: memset, strlen */
	CB_CALLEE_HOOK,		 /* mcount, which changes no register */
};

/* Where a function returns a block. */
enum cb_result_place {
	CB_IN_RESULT,
	CB_IN_SECOND_RESULT,
	CB_IN_MEMORY, /* in a large struct, whose address is its first argument and its result */
};

/* A set of arguments has bit 0 for the first. */
struct cb_callee {
	enum cb_callee_kind kind;
	uint8_t sizes; /* the arguments that an allocator's size comes from */
	uint8_t fills; /* those that say where its block goes, as in posix_memalign */
	enum cb_result_place place;
};

struct cb_callees {
	/* Says what a call, or a jump out of the function, leads to. */
	struct cb_error *(*describe)(void *context, const struct cb_instruction *branch,
				     struct cb_callee *ret);
	void *context;
};

struct cb_block_flow {
	/* It may return the block of each call that allocates. If it has no such call, one through
	 * a pointer stands in. */
	bool returns, by_pointer;
	/* It stores a block too. Then it may return nothing, and only have left the block in the
	 * register for results. */
	bool stores;
	uint8_t sizes; /* its own arguments that reach those calls' sizes */
	uint8_t fills; /* and those that say where their blocks go */
	enum cb_result_place place;
};

struct cb_error *cb_follow_blocks(struct cb_code function, const struct cb_callees *callees,
				  struct cb_block_flow *ret);

/* Whether the code that follows a call reads the call's result. */
bool cb_code_reads_result(struct cb_code code);

/* Whether a function does little but return its first argument, as those do that hide a block's
 * size from the compiler. */
bool cb_code_returns_first(struct cb_code code);

/* The argument register, from 1, that a prologue saves at a distance from `base`, which is the
 * stack or the frame pointer; or 0. */
unsigned cb_code_saved_argument(struct cb_code prologue, int8_t base, int64_t distance);

#endif
