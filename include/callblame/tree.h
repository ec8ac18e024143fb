/* The calling-context tree: one node for each distinct path of frames. */
#ifndef CALLBLAME_TREE_H
#define CALLBLAME_TREE_H

#include "callblame/util.h"

typedef uint32_t cb_node;
typedef uint32_t cb_frame;

/* The parent of every outermost frame. It has no frame of its own. */
#define CB_ROOT ((cb_node)0)

enum cb_value {
	CB_CALLS,   /* entries into the node's own function */
	CB_SAMPLES, /* samples whose stack ends at the node */
	CB_PERIOD,  /* the sum of those samples' periods */
	CB_BYTES,   /* bytes asked for */
	CB_TIME,    /* nanoseconds spent in the node itself */
	CB_SIZED,   /* how many calls stand behind CB_BYTES; fewer than all means unknown */
	CB_LOCATED, /* samples with a known memory node */
	CB_VALUES,
};

/* The values before this one are those that a user can choose. */
#define CB_USER_VALUES CB_SIZED

/* "calls", "samples", "period", "bytes", "time", "sized", "located" */
extern const char *const cb_value_names[CB_VALUES];

struct cb_link {
	cb_node parent;
	cb_frame frame;
};

/* Zero is a tree with no nodes; the root appears with its first child. */
struct cb_tree {
	struct cb_link *links;
	size_t count, capacity;
	/* Self values by node. NULL where the source has no such value: absent is not zero. */
	uint64_t *values[CB_VALUES];
	/* The sum of each column. It cannot wrap, so no partial sum can. */
	uint64_t sums[CB_VALUES];
	cb_node *slots; /* finds a child; twice `capacity` long */
};

/* Sets *ret to the child of `parent` for `frame`, adding it if it is new.
 * Ids last as long as the tree, and a child's id exceeds its parent's.
 * On failure the tree is unchanged. */
struct cb_error *cb_tree_child(struct cb_tree *tree, cb_node parent, cb_frame frame, cb_node *ret);

/* Adds to a node's self value, and creates the column even for 0. Fails rather than wrap. */
struct cb_error *cb_tree_add(struct cb_tree *tree, cb_node node, enum cb_value value,
			     uint64_t amount);

static inline uint64_t cb_tree_self(const struct cb_tree *tree, cb_node node, enum cb_value value)
{
	return tree->values[value] ? tree->values[value][node] : 0;
}

/* Sets *ret to a new array that holds each node's value plus that of all nodes beneath it. */
struct cb_error *cb_tree_totals(const struct cb_tree *tree, enum cb_value value, uint64_t **ret);

/* Sets *ret to a new array that tells, for each node, whether no ancestor has the same frame.
 * Adding the totals of those nodes alone counts a recursive function once. */
struct cb_error *cb_tree_outermost(const struct cb_tree *tree, size_t frames, bool **ret);

void cb_tree_deinit(struct cb_tree *tree);

/* The children of node n are nodes[first[n]] up to, not including, nodes[first[n + 1]]. */
struct cb_children {
	uint32_t *first;
	cb_node *nodes;
};

struct cb_error *cb_children_init(struct cb_children *children, const struct cb_tree *tree);
void cb_children_deinit(struct cb_children *children);

#endif
