#include "output/page_nodes.h"

/* Sets place[node] to the number of nodes that lie beneath its earlier siblings, or are those. */
static struct cb_error *place_among_siblings(const struct cb_tree *tree, size_t frames,
					     uint32_t *place)
{
	/* Each frame has a linked list of its nodes. */
	CB_AUTO_FREE cb_node *first = calloc(frames + 1, sizeof(*first));
	CB_AUTO_FREE struct {
		cb_node next;
		uint32_t beneath;
	} *nodes = calloc(tree->count, sizeof(*nodes));
	CB_AUTO_FREE uint32_t *placed = calloc(tree->count, sizeof(*placed));
	if (!first || !nodes || !placed)
		return &cb_no_memory;
	for (cb_node node = (cb_node)tree->count; node-- > 1;) {
		struct cb_link link = tree->links[node];
		nodes[link.parent].beneath += 1 + nodes[node].beneath;
		nodes[node].next = first[link.frame];
		first[link.frame] = node;
	}
	for (cb_frame frame = 1; frame <= frames; frame++) {
		for (cb_node node = first[frame]; node; node = nodes[node].next) {
			cb_node parent = tree->links[node].parent;
			place[node] = placed[parent];
			placed[parent] += 1 + nodes[node].beneath;
		}
	}
	return NULL;
}

/* Numbers the nodes of a tree that has no values yet, and sets place[old id] to the new. */
static struct cb_error *put_in_preorder(struct cb_tree *tree, size_t frames, uint32_t *place)
{
	cb_tree_trim(tree);
	CB_TRY(place_among_siblings(tree, frames, place));
	struct cb_link *links = calloc(tree->capacity, sizeof(*links));
	if (!links)
		return &cb_no_memory;
	for (cb_node node = 1; node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		place[node] += place[link.parent] + 1;
		links[place[node]] = (struct cb_link){ place[link.parent], link.frame };
	}
	free(tree->links);
	tree->links = links;
	return NULL;
}

struct cb_error *cb_page_nodes_init(struct cb_page_nodes *nodes, const struct cb_view *view,
				    const uint32_t *id_of, size_t ids)
{
	const struct cb_tree *from = &view->tree;
	struct cb_tree *tree = &nodes->tree;
	cb_node *node_of = nodes->node_of = calloc(from->count + 1, sizeof(*node_of));
	if (!node_of)
		return &cb_no_memory;
	CB_TRY(cb_tree_add_columns(tree, from));
	for (cb_node node = 1; node < from->count; node++) {
		struct cb_link link = from->links[node];
		node_of[node] = node_of[link.parent];
		if (id_of[link.frame])
			CB_TRY(cb_tree_child(tree, node_of[node], id_of[link.frame],
					     &node_of[node]));
	}
	if (!tree->count)
		return NULL;
	CB_AUTO_FREE uint32_t *place = calloc(tree->count, sizeof(*place));
	CB_TRY(place ? put_in_preorder(tree, ids, place) : &cb_no_memory);
	for (cb_node node = 0; node < from->count; node++) {
		node_of[node] = place[node_of[node]];
		for (enum cb_value value = 0; value < CB_USER_VALUES && from->sample_of[node];
		     value++)
			if (from->values[value])
				CB_TRY(cb_tree_add(tree, node_of[node], value,
						   cb_view_self(view, node, value)));
	}
	return NULL;
}

void cb_page_nodes_deinit(struct cb_page_nodes *nodes)
{
	cb_tree_deinit(&nodes->tree);
	free(nodes->node_of);
}
