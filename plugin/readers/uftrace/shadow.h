/* A thread's open calls, as nodes of the tree. */
#ifndef CALLBLAME_UFTRACE_SHADOW_H
#define CALLBLAME_UFTRACE_SHADOW_H

#include "callblame/profile.h"

/* nodes[0] is the thread's root, and nodes[d + 1] is the call at depth d. */
struct cb_shadow {
	cb_node *nodes;
	size_t capacity;
	uint32_t open; /* how many calls are known to be open */
};

/* Empties a zeroed or used stack. */
struct cb_error *cb_shadow_reset(struct cb_shadow *shadow, cb_node root);

/* Makes `depth` calls open, with room for one more. Calls whose entries never came are a gap. */
struct cb_error *cb_shadow_seek(struct cb_shadow *shadow, struct cb_profile *profile,
				struct cb_tree *tree, uint32_t depth);

struct cb_uf_fork;

/* Opens on an empty stack, under its own root, the calls that a fork saved from the tree `from`. */
struct cb_error *cb_shadow_inherit(struct cb_shadow *shadow, struct cb_tree *tree,
				   const struct cb_uf_fork *fork, const struct cb_tree *from);

void cb_shadow_deinit(struct cb_shadow *shadow);

#endif
