#include "readers/uftrace/shadow.h"

#include "callblame/limits.h"
#include "readers/uftrace/forks.h"

static struct cb_error *reserve(struct cb_shadow *shadow, uint32_t depth)
{
	if (depth >= CB_MAX_DEPTH)
		return cb_error_new("a stack is deeper than %u frames", CB_MAX_DEPTH);
	return cb_grow(&shadow->nodes, &shadow->capacity, depth + 2, sizeof(*shadow->nodes));
}

struct cb_error *cb_shadow_reset(struct cb_shadow *shadow, cb_node root)
{
	CB_TRY(reserve(shadow, 0));
	shadow->nodes[0] = root;
	shadow->open = 0;
	return NULL;
}

struct cb_error *cb_shadow_seek(struct cb_shadow *shadow, struct cb_profile *profile,
				struct cb_tree *tree, uint32_t depth)
{
	CB_TRY(reserve(shadow, depth));
	if (depth > shadow->open) {
		cb_frame gap;
		cb_node node = shadow->nodes[shadow->open];
		CB_TRY(cb_profile_gap(profile, &gap));
		if (node == CB_ROOT || tree->links[node].frame != gap)
			CB_TRY(cb_tree_child(tree, node, gap, &node));
		while (shadow->open < depth)
			shadow->nodes[++shadow->open] = node;
	}
	shadow->open = depth;
	return NULL;
}

struct cb_error *cb_shadow_inherit(struct cb_shadow *shadow, struct cb_tree *tree,
				   const struct cb_uf_fork *fork, const struct cb_tree *from)
{
	const cb_node *nodes = fork->nodes;
	uint32_t depth = fork->depth;
	CB_TRY(reserve(shadow, depth));
	for (; shadow->open < depth; shadow->open++) {
		cb_node *parent = &shadow->nodes[shadow->open], next = nodes[shadow->open + 1];
		if (next == nodes[shadow->open]) /* the depths in one gap share a node */
			parent[1] = *parent;
		else
			CB_TRY(cb_tree_child(tree, *parent, from->links[next].frame, &parent[1]));
	}
	return NULL;
}

void cb_shadow_deinit(struct cb_shadow *shadow)
{
	free(shadow->nodes);
}
