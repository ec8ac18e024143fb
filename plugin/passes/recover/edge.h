/* Recovers the frames that are missing between a return address and the function beneath it: one
 * that left by a tail call, or one that a frame-pointer chain skipped. */
#ifndef CALLBLAME_RECOVER_EDGE_H
#define CALLBLAME_RECOVER_EDGE_H

#include "passes/recover/code.h"

enum cb_edge_flag {
	/* The inner function itself returns to the outer address, as in every unwound stack. */
	CB_EDGE_OWN_RETURN = 1 << 0,
	/* The inner function is the watched one. */
	CB_EDGE_AT_LEAF = 1 << 1,
};

/* From the inside out: the inner function, a gap if there is one, `callee`, the outer site. */
struct cb_missing {
	bool gap;
	bool indirect; /* a tail call may have hidden more, so the innermost frame has CB_INDIRECT
			*/
	const struct cb_procedure *callee; /* or NULL */
	cb_frame frame;			   /* the callee's */
	cb_frame outer;			   /* the site's */
};

struct cb_edge_memo {
	const struct cb_procedure *inner;
	unsigned flags;
	struct cb_missing missing;
};

/* Zero, given code.symboliser, is ready. */
struct cb_recovery {
	struct cb_code_index code;
	CB_ARRAY(struct cb_edge_memo) latest; /* by the outer site's id */
	struct cb_map searches;
	CB_ARRAY(bool) results;	   /* by search */
	CB_ARRAY(uint32_t) visits; /* by procedure: 1 + the last search that came by */
};

/* The slow path: replaces the outer site's cache entry. */
struct cb_error *cb_recover_uncached(struct cb_recovery *recovery,
				     const struct cb_module_site *outer,
				     const struct cb_procedure *inner, unsigned flags);

/* `outer` is a return address, and `flags` holds cb_edge_flags. Code is read once for each site
 * and each pair of functions. */
static inline struct cb_error *cb_recover_edge(struct cb_recovery *recovery,
					       const struct cb_module_site *outer,
					       const struct cb_procedure *inner, unsigned flags,
					       struct cb_missing *ret)
{
	const struct cb_edge_memo *memo =
		outer->id < recovery->latest.capacity ? &recovery->latest.items[outer->id] : NULL;
	if (!memo || memo->inner != inner || memo->flags != flags)
		CB_TRY(cb_recover_uncached(recovery, outer, inner, flags));
	*ret = recovery->latest.items[outer->id].missing;
	return NULL;
}

/* Whether a call to `callee` is a call to `inner`, perhaps by way of a stub or its other part. */
bool cb_stands_for(const struct cb_procedure *callee, const struct cb_procedure *inner);

void cb_recovery_deinit(struct cb_recovery *recovery);

#endif
