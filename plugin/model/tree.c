#include "callblame/tree.h"

#include "callblame/arena.h"
#include "callblame/limits.h"

/* A slot holds a node, and above it some bits of its hash, which spare most visits to `links`. */
#define NODE_BITS (CB_MAX_CONTEXTS - 1)
#define LINE_SLOTS 16
#define NEAR_TRIES 3

static bool is_link(const struct cb_tree *tree, cb_node node, struct cb_link link)
{
	return tree->links[node].parent == link.parent && tree->links[node].frame == link.frame;
}

static uint64_t hash_of(struct cb_link link)
{
	return cb_mix((uint64_t)link.parent << 32 | link.frame);
}

static uint32_t tag_of(uint64_t hash)
{
	return (uint32_t)(hash >> 32) & ~NODE_BITS;
}

/* The slot that holds the link's node, or the empty one where it belongs. The first tries are in a
 * cache line that the parent shares with its neighbours, since trees are mostly built in order.
 * That can fill a long stretch of slots, so the later tries leap, by double hashing. */
static uint32_t *find_slot(const struct cb_tree *tree, struct cb_link link, uint64_t hash)
{
	for (size_t tries = 0;; tries++) {
		size_t at = tries < NEAR_TRIES
				    ? link.parent ^ (hash + tries) % LINE_SLOTS
				    : (hash / LINE_SLOTS + tries / NEAR_TRIES * (hash >> 32 | 1)) ^
					      tries % NEAR_TRIES;
		uint32_t *slot = &tree->slots[at & (tree->slot_count - 1)];
		if (!*slot || ((*slot & ~NODE_BITS) == tag_of(hash) &&
			       is_link(tree, *slot & NODE_BITS, link)))
			return slot;
	}
}

/* Builds a hash table that is at most half full. */
static struct cb_error *rehash(struct cb_tree *tree)
{
	size_t count = 16;
	while (count < 2 * (tree->slots_used + 1))
		count *= 2;
	cb_tree_trim(tree);
	if (!(tree->slots = cb_new_table(count * sizeof(*tree->slots))))
		return &cb_no_memory;
	tree->slot_count = count;
	for (cb_node node = 1; node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		uint64_t hash = hash_of(link);
		if (link.parent != node - 1)
			*find_slot(tree, link, hash) = tag_of(hash) | node;
	}
	return NULL;
}

/* Makes room for one more node, and adds the root if there is none. */
static struct cb_error *make_room(struct cb_tree *tree)
{
	if (tree->count < tree->capacity)
		return NULL;
	if (tree->capacity >= CB_MAX_CONTEXTS)
		return cb_error_new("more than %u distinct calling contexts", CB_MAX_CONTEXTS);
	size_t larger = tree->capacity ? 2 * tree->capacity : 16;
	CB_TRY(cb_resize(&tree->links, larger, sizeof(*tree->links)));
	CB_TRY(cb_resize(&tree->sample_of, larger, sizeof(*tree->sample_of)));
	tree->capacity = larger;
	if (!tree->count) {
		tree->links[CB_ROOT] = (struct cb_link){ 0 };
		tree->sample_of[CB_ROOT] = 0;
		tree->count = tree->sample_count = 1;
	}
	return NULL;
}

static struct cb_error *append(struct cb_tree *tree, struct cb_link link, cb_node *ret)
{
	CB_TRY(make_room(tree));
	*ret = (cb_node)tree->count++;
	tree->links[*ret] = link;
	tree->sample_of[*ret] = 0;
	return NULL;
}

/* The new frames of a stack arrive in a row, so most nodes directly follow their parent. */
struct cb_error *cb_tree_child(struct cb_tree *tree, cb_node parent, cb_frame frame, cb_node *ret)
{
	struct cb_link link = { parent, frame };
	if (parent + 1 >= tree->count)
		return append(tree, link, ret);
	if (is_link(tree, parent + 1, link)) {
		*ret = parent + 1;
		return NULL;
	}
	if (4 * tree->slots_used >= 3 * tree->slot_count)
		CB_TRY(rehash(tree));
	uint64_t hash = hash_of(link);
	uint32_t *slot = find_slot(tree, link, hash);
	if (!*slot) {
		CB_TRY(append(tree, link, ret));
		*slot = tag_of(hash) | *ret;
		tree->slots_used++;
	}
	*ret = *slot & NODE_BITS;
	return NULL;
}

static struct cb_error *lengthen(struct cb_tree *tree, enum cb_value value, size_t length)
{
	return cb_grow(&tree->values[value], &tree->lengths[value], length, sizeof(uint64_t));
}

struct cb_error *cb_tree_add(struct cb_tree *tree, cb_node node, enum cb_value value,
			     uint64_t amount)
{
	if (!tree->count)
		CB_TRY(make_room(tree));
	if (!tree->values[value])
		CB_TRY(lengthen(tree, value, 1));
	if (!amount)
		return NULL;
	if (amount > UINT64_MAX - tree->sums[value])
		return cb_error_new("the total of %s is too large for 64 bits",
				    cb_values[value].name);
	size_t sample = tree->sample_of[node] ? tree->sample_of[node] : tree->sample_count;
	if (sample >= tree->lengths[value])
		CB_TRY(lengthen(tree, value, sample + 1));
	tree->sample_count += sample == tree->sample_count;
	tree->sample_of[node] = (uint32_t)sample;
	tree->sums[value] += amount;
	tree->values[value][sample] += amount;
	return NULL;
}

struct cb_error *cb_tree_add_all(struct cb_tree *tree, cb_node node, const struct cb_tree *from,
				 cb_node from_node)
{
	for (enum cb_value value = 0; value < CB_VALUES && from->sample_of[from_node]; value++)
		if (from->values[value])
			CB_TRY(cb_tree_add(tree, node, value,
					   cb_tree_self(from, from_node, value)));
	return NULL;
}

struct cb_error *cb_tree_add_columns(struct cb_tree *tree, const struct cb_tree *like)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (like->values[value])
			CB_TRY(cb_tree_add(tree, CB_ROOT, value, 0));
	return NULL;
}

void cb_tree_remove(struct cb_tree *tree, enum cb_value value)
{
	free(tree->values[value]);
	tree->values[value] = NULL;
	tree->sums[value] = tree->lengths[value] = 0;
}

void cb_tree_clear(struct cb_tree *tree, enum cb_value value)
{
	if (tree->values[value])
		memset(tree->values[value], 0, tree->lengths[value] * sizeof(uint64_t));
	tree->sums[value] = 0;
}

/* Parents precede children, so one backward pass serves any depth. */
void cb_tree_accumulate(const struct cb_tree *tree, uint64_t *numbers)
{
	for (size_t node = tree->count; node-- > 1;)
		numbers[tree->links[node].parent] += numbers[node];
}

struct cb_error *cb_tree_totals(const struct cb_tree *tree, enum cb_value value, uint64_t **ret)
{
	if (!(*ret = calloc(tree->count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_node node = 0; node < tree->count; node++)
		(*ret)[node] = cb_tree_self(tree, node, value);
	cb_tree_accumulate(tree, *ret);
	return NULL;
}

struct cb_error *cb_tree_outermost(const struct cb_tree *tree, const uint32_t *group_of,
				   size_t groups, bool **ret)
{
	/* For a node: its first child that is still to visit, and its next sibling. */
	CB_AUTO_FREE struct {
		cb_node child, sibling;
	} *next = calloc(tree->count + 1, sizeof(*next));
	CB_AUTO_FREE uint32_t *open = calloc(groups + 1, sizeof(*open));
	if (!next || !open || !(*ret = calloc(tree->count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_node node = (cb_node)tree->count; node-- > 1;) {
		next[node].sibling = next[tree->links[node].parent].child;
		next[tree->links[node].parent].child = node;
	}

	for (cb_node node = CB_ROOT; node != CB_ROOT || next[node].child;) {
		cb_node child = next[node].child;
		if (child) {
			next[node].child = next[child].sibling;
			node = child;
			(*ret)[node] = !open[group_of[tree->links[node].frame]]++;
		} else {
			open[group_of[tree->links[node].frame]]--;
			node = tree->links[node].parent;
		}
	}
	return NULL;
}

void cb_tree_trim(struct cb_tree *tree)
{
	free(tree->slots);
	tree->slots = NULL;
	tree->slot_count = 0;
}

void cb_tree_deinit(struct cb_tree *tree)
{
	free(tree->links);
	free(tree->sample_of);
	free(tree->slots);
	for (size_t value = 0; value < CB_VALUES; value++)
		free(tree->values[value]);
}

struct cb_error *cb_children_init(struct cb_children *children, const struct cb_tree *tree)
{
	uint32_t *first = children->first = calloc(tree->count + 2, sizeof(*first));
	children->nodes = calloc(tree->count + 1, sizeof(*children->nodes));
	if (!first || !children->nodes)
		return &cb_no_memory;

	/* A counting sort by parent: each range's end walks back to its start. */
	for (size_t node = 1; node < tree->count; node++)
		first[tree->links[node].parent]++;
	for (size_t node = 1; node <= tree->count; node++)
		first[node] += first[node - 1];
	for (size_t node = tree->count; node-- > 1;)
		children->nodes[--first[tree->links[node].parent]] = (cb_node)node;
	return NULL;
}

void cb_children_deinit(struct cb_children *children)
{
	free(children->first);
	free(children->nodes);
}
