/* The one pass from addresses to frames, for perf's chains and for the recorder's trees. It goes
 * from the leaf outwards, and puts back the frames that the addresses leave out. */
#ifndef CALLBLAME_PASSES_STACK_H
#define CALLBLAME_PASSES_STACK_H

#include "passes/recover/edge.h"
#include "sources/perf/delegation.h"

/* Zero, given the first two, is ready. */
struct cb_stack_walk {
	struct cb_recovery *recovery;
	struct cb_frames *frames;
	/* The function of the last frame, or NULL if nothing is to be put back outside it. */
	const struct cb_procedure *inner;
	unsigned flags; /* cb_edge_flags for the next return address */
	bool seeking; /* all frames since a watched leaf are runtime, so none can take the blame */
};

/* Adds a function that was sampled, or one that is `watched` and so has a caller to blame. */
static inline struct cb_error *cb_stack_add_leaf(struct cb_stack_walk *walk,
						 const struct cb_procedure *leaf, cb_frame frame,
						 bool watched)
{
	walk->inner = leaf;
	walk->flags = CB_EDGE_OWN_RETURN | CB_EDGE_AT_LEAF;
	walk->seeking = watched;
	return CB_PUSH(walk->frames, frame);
}

/* Adds a watched function at its entry, under the name that the call before the return address
 * `caller` gives it. That may be NULL. */
static inline struct cb_error *cb_stack_add_entry(struct cb_stack_walk *walk,
						  struct cb_module_site *site,
						  struct cb_hooked_name hooked,
						  const struct cb_module_site *caller,
						  struct cb_entry **ret)
{
	struct cb_code_index *code = &walk->recovery->code;
	struct cb_decoded_call call = { 0 };
	if (caller)
		CB_TRY(cb_code_call(code, caller, &call));
	CB_TRY(cb_symbolise_entry(code->symboliser, site, hooked, call.callee, ret));
	return cb_stack_add_leaf(walk, (*ret)->by_name ? NULL : site->procedure,
				 (*ret)->site->procedure->frame, true);
}

static inline struct cb_error *cb_stack_add_gap(struct cb_stack_walk *walk)
{
	cb_frame gap;
	CB_TRY(cb_symbolise_gap(walk->recovery->code.symboliser, &gap));
	return CB_PUSH(walk->frames, gap);
}

/* Adds the frames that are missing inside a site, and then the site's own. */
static inline struct cb_error *cb_stack_add_site(struct cb_stack_walk *walk,
						 const struct cb_module_site *site)
{
	struct cb_missing missing = { .outer = site->frame };
	if (walk->inner && site->kind == CB_RETURN_ADDRESS)
		CB_TRY(cb_recover_edge(walk->recovery, site, walk->inner, walk->flags, &missing));
	if (missing.gap)
		CB_TRY(cb_stack_add_gap(walk));
	if (missing.callee)
		CB_TRY(CB_PUSH(walk->frames, missing.frame));
	walk->inner = site->procedure;
	walk->seeking &= walk->inner->runtime;
	walk->flags = CB_EDGE_OWN_RETURN;
	return CB_PUSH(walk->frames, missing.outer);
}

/* Moves *node down through the frames from `outer` - 1 to `inner`. */
static inline struct cb_error *cb_stack_descend(const struct cb_frames *frames, size_t outer,
						size_t inner, struct cb_tree *tree, cb_node *node)
{
	while (outer-- > inner)
		CB_TRY(cb_tree_child(tree, *node, frames->items[outer], node));
	return NULL;
}

#endif
