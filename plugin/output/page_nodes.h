/* A view's tree as the page has it. Nodes that the page cannot tell apart are merged, and the rest
 * are numbered in preorder, with siblings in the order of their frames. Similar subtrees then give
 * similar runs of numbers, which gzip finds. */
#ifndef CALLBLAME_OUTPUT_PAGE_NODES_H
#define CALLBLAME_OUTPUT_PAGE_NODES_H

#include "callblame/view.h"

struct cb_page_nodes {
	struct cb_tree tree; /* its frames are the page's */
	cb_node *node_of;    /* by the view's node */
};

/* `id_of` gives each of the profile's frames an id up to `ids`. A label has 0, and joins its
 * parent. */
struct cb_error *cb_page_nodes_init(struct cb_page_nodes *nodes, const struct cb_view *view,
				    const uint32_t *id_of, size_t ids);

void cb_page_nodes_deinit(struct cb_page_nodes *nodes);

#endif
