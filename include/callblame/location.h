/* Locations: an address in a module, and the chain of functions and lines that it stands for.
 *
 * In a tree a location is a run of nodes, one for each function, and all but the first are
 * CB_INLINED. So a report needs no code for chains, and a view need not expand them. */
#ifndef CALLBLAME_LOCATION_H
#define CALLBLAME_LOCATION_H

#include "callblame/profile.h"

/* A location's frames, outermost first, as a range of profile->chains. Zero is none. */
struct cb_chain {
	uint32_t first, count;
};

/* Moves *node down through a location's frames. */
static inline struct cb_error *cb_chain_descend(const struct cb_profile *profile,
						struct cb_chain chain, struct cb_tree *tree,
						cb_node *node)
{
	for (uint32_t i = 0; i < chain.count; i++)
		CB_TRY(cb_tree_child(tree, *node, profile->chains.items[chain.first + i], node));
	return NULL;
}

/* Symbolises an event afterwards: puts chain_of[frame] in the place of each frame for which that
 * is not zero. No two frames may get the same chain. Values and heaps follow their nodes. On
 * failure the event is fit only to be freed.
 */
struct cb_error *cb_event_relocate(const struct cb_profile *profile, struct cb_event *event,
				   const struct cb_chain *chain_of);

/* Removes, in place, the nodes for which `keep` is 0. They must have no values and no kept child.
 */
struct cb_error *cb_event_prune(struct cb_event *event, const uint8_t *keep);

#endif
