/* What the passes decide about each node of an event's tree, for project.c to carry out. */
#ifndef CALLBLAME_PASSES_MARKS_H
#define CALLBLAME_PASSES_MARKS_H

#include "callblame/view.h"

enum cb_mark {
	CB_JOINS_PARENT = 1 << 0,  /* the two become one node */
	CB_REPEATS_CALLS = 1 << 1, /* another node counts the same calls */
	CB_REPEATS_SIZES = 1 << 2,
	CB_FILTERED = 1 << 3,	     /* its values are dropped */
	CB_NEEDED = 1 << 4,	     /* it, or a node beneath it, has a value that is kept */
	CB_REPLACES_PARENT = 1 << 5, /* as CB_JOINS_PARENT, but its own frame is kept */
	CB_SUPPRESSED = 1 << 6,	     /* its leaks are dropped */
};

/* A node's amount, less what another node counts, and less what is suppressed. */
static inline uint64_t cb_marked_amount(const struct cb_tree *tree, const uint8_t *marks,
					cb_node node, enum cb_value value)
{
	enum cb_extent extent = cb_values[value].extent;
	bool repeated = (extent == CB_OF_CALL && marks[node] & CB_REPEATS_CALLS) ||
			(extent == CB_OF_SIZE && marks[node] & CB_REPEATS_SIZES);
	bool suppressed = marks[node] & CB_SUPPRESSED && cb_value_is_leak(value);
	return repeated || suppressed ? 0 : cb_tree_self(tree, node, value);
}

#endif
