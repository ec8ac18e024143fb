#include "callblame/location.h"

#include "callblame/limits.h"

/* Appends a run of nodes, and returns the last, which gets the sample. */
static cb_node add_chain(struct cb_tree *tree, cb_node parent, const cb_frame *frames,
			 uint32_t count, uint32_t sample)
{
	tree->slots_used += parent + 1 != tree->count;
	for (uint32_t i = 0; i < count; i++) {
		tree->links[tree->count] = (struct cb_link){ parent, frames[i] };
		tree->sample_of[tree->count] = i + 1 == count ? sample : 0;
		parent = (cb_node)tree->count++;
	}
	return parent;
}

static void move_heaps(struct cb_heaps *heaps, const cb_node *node_of)
{
	CB_EACH (heap, heaps) {
		CB_EACH (share, &heap->shares)
			share->node = node_of[share->node];
		CB_EACH (series, &heap->series)
			series->node = node_of[series->node];
	}
}

/* Distinct frames have distinct chains, so no node need be looked up and no value added. */
struct cb_error *cb_event_relocate(const struct cb_profile *profile, struct cb_event *event,
				   const struct cb_chain *chain_of)
{
	struct cb_tree *tree = &event->tree;
	size_t old_count = tree->count, count = 1;
	for (cb_node node = 1; node < old_count; node++)
		count += MAX(chain_of[tree->links[node].frame].count, 1);
	if (count > CB_MAX_CONTEXTS)
		return cb_error_new("more than %u distinct calling contexts", CB_MAX_CONTEXTS);
	cb_tree_trim(tree);
	/* With no inlined frames, the nodes stay where they are. */
	for (cb_node node = 1; node < old_count && count == old_count; node++) {
		struct cb_chain chain = chain_of[tree->links[node].frame];
		if (chain.count)
			tree->links[node].frame = profile->chains.items[chain.first];
	}
	if (count == old_count)
		return NULL;
	CB_AUTO_FREE struct cb_link *links = tree->links;
	CB_AUTO_FREE uint32_t *sample_of = tree->sample_of;
	while (tree->capacity < count)
		tree->capacity *= 2;
	tree->links = calloc(tree->capacity, sizeof(*links));
	tree->sample_of = calloc(tree->capacity, sizeof(*sample_of));
	if (!tree->links || !tree->sample_of)
		return &cb_no_memory;

	/* An old node's sample gives way to its new id. */
	cb_node *node_of = sample_of;
	tree->sample_of[CB_ROOT] = sample_of[CB_ROOT];
	node_of[CB_ROOT] = CB_ROOT;
	tree->count = 1;
	tree->slots_used = 0;
	for (cb_node node = 1; node < old_count; node++) {
		struct cb_chain chain = chain_of[links[node].frame];
		const cb_frame *frames =
			chain.count ? &profile->chains.items[chain.first] : &links[node].frame;
		node_of[node] = add_chain(tree, node_of[links[node].parent], frames,
					  MAX(chain.count, 1), sample_of[node]);
	}
	move_heaps(&event->heaps, node_of);
	move_heaps(&event->focus.heaps, node_of);
	return NULL;
}

struct cb_error *cb_event_prune(struct cb_event *event, const uint8_t *keep)
{
	struct cb_tree *tree = &event->tree;
	size_t old_count = tree->count;
	CB_AUTO_FREE cb_node *node_of = calloc(old_count, sizeof(*node_of));
	if (!node_of)
		return &cb_no_memory;
	cb_tree_trim(tree);
	tree->count = 1;
	tree->slots_used = 0;
	for (cb_node node = 1; node < old_count; node++) {
		struct cb_link link = tree->links[node];
		if (keep[node])
			node_of[node] = add_chain(tree, node_of[link.parent], &link.frame, 1,
						  tree->sample_of[node]);
	}
	move_heaps(&event->heaps, node_of);
	move_heaps(&event->focus.heaps, node_of);
	return NULL;
}
