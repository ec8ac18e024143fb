/* The calling-context tree: one node for each distinct path of frames. */
#ifndef CALLBLAME_TREE_H
#define CALLBLAME_TREE_H

#include "callblame/value.h"

typedef uint32_t cb_node;
typedef uint32_t cb_frame;

/* The parent of every outermost frame. It has no frame of its own. */
#define CB_ROOT ((cb_node)0)

struct cb_link {
	cb_node parent;
	cb_frame frame;
};

/* Zero is a tree with no nodes; the root appears with its first child. */
struct cb_tree {
	struct cb_link *links;
	size_t count, capacity;
	/* A sample is the values of one node. Nodes that have none share sample 0, all zeros. */
	uint32_t *sample_of;
	size_t sample_count;
	/* Columns, by sample. NULL where the source has no such value: absent is not zero. */
	uint64_t *values[CB_VALUES];
	/* A column grows only when it gets an amount. Past its length, it is zero. */
	size_t lengths[CB_VALUES];
	/* The sum of each column. It cannot wrap, so no partial sum can. */
	uint64_t sums[CB_VALUES];
	/* A hash table of the nodes that do not directly follow their parent. */
	uint32_t *slots;
	size_t slots_used, slot_count;
};

/* Sets *ret to the child of `parent` for `frame`, adding it if it is new.
 * Ids last as long as the tree, and a child's id exceeds its parent's.
 * On failure the tree is unchanged. */
struct cb_error *cb_tree_child(struct cb_tree *tree, cb_node parent, cb_frame frame, cb_node *ret);

/* Adds to a node's self value, and creates the column even for 0. Fails rather than wrap. */
struct cb_error *cb_tree_add(struct cb_tree *tree, cb_node node, enum cb_value value,
			     uint64_t amount);

/* Adds every value of a node of another tree. */
struct cb_error *cb_tree_add_all(struct cb_tree *tree, cb_node node, const struct cb_tree *from,
				 cb_node from_node);

/* Gives a tree every column that `like` has. */
struct cb_error *cb_tree_add_columns(struct cb_tree *tree, const struct cb_tree *like);

/* Sets a column to zero. */
void cb_tree_clear(struct cb_tree *tree, enum cb_value value);

/* Makes a column absent. */
void cb_tree_remove(struct cb_tree *tree, enum cb_value value);

static inline uint64_t cb_tree_self(const struct cb_tree *tree, cb_node node, enum cb_value value)
{
	size_t length = tree->lengths[value];
	return length && tree->sample_of[node] < length ? tree->values[value][tree->sample_of[node]]
							: 0;
}

/* Adds to each node's number those of all nodes beneath it. */
void cb_tree_accumulate(const struct cb_tree *tree, uint64_t *numbers);

/* Sets *ret to a new array that holds each node's value plus that of all nodes beneath it. */
struct cb_error *cb_tree_totals(const struct cb_tree *tree, enum cb_value value, uint64_t **ret);

/* Sets *ret to a new array that tells, for each node, whether no ancestor's frame is in the same
 * group. Adding the totals of those nodes alone counts a recursive function once.
 * `group_of` gives each frame a number below `groups`. */
struct cb_error *cb_tree_outermost(const struct cb_tree *tree, const uint32_t *group_of,
				   size_t groups, bool **ret);

/* Frees the hash table of a tree that is complete. Another child would build it again. */
void cb_tree_trim(struct cb_tree *tree);

void cb_tree_deinit(struct cb_tree *tree);

/* The children of node n are nodes[first[n]] up to, not including, nodes[first[n + 1]]. */
struct cb_children {
	uint32_t *first;
	cb_node *nodes;
};

struct cb_error *cb_children_init(struct cb_children *children, const struct cb_tree *tree);
void cb_children_deinit(struct cb_children *children);

#endif
