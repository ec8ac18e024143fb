#include "recorder/tree.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

/* Threads are often named after they start, so the name is asked again while the tree is small. */
#define RECORDS_WHILE_NAMING 400

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Links and maps the chunk after a full one. Any thread can do either step, or finish another's. */
static CB_COLD bool add_chunk(struct cb_forest *forest, uint32_t full)
{
	if (full + 1 == CB_MOST_CHUNKS)
		cb_shared_fail(-ENOMEM);
	if (cb_shared->out_of_room || !cb_command_is_alive())
		return false;
	uint32_t size = cb_nodes_size(full + 1);
	int64_t charge = (int64_t)size * CB_TREE_CHARGE;
	_Atomic uint64_t *link = &forest->chunks[full]->next;
	if (!*link) {
		uint64_t none = 0, offset = cb_shared_take(size, charge);
		if (!offset)
			return false;
		if (!atomic_compare_exchange_strong(link, &none, offset))
			cb_shared_give(offset, size, charge);
	}
	if (!forest->chunks[full + 1]) {
		struct cb_nodes_chunk *none = NULL, *chunk = cb_shared_map(*link, size);
		if (!chunk)
			return false;
		if (!atomic_compare_exchange_strong(&forest->chunks[full + 1], &none, chunk))
			CB_SYSCALL(munmap, chunk, size);
		else /* One call costs less than a fault for each page. */
			CB_SYSCALL(madvise, chunk, size, MADV_POPULATE_WRITE);
	}
	atomic_compare_exchange_strong(&forest->newest, &full, full + 1);
	return true;
}

static CB_APART bool claim_segment(struct cb_thread_tree *tree)
{
	for (;;) {
		uint32_t number = tree->forest->newest, size = cb_nodes_size(number);
		struct cb_nodes_chunk *chunk = tree->forest->chunks[number];
		uint64_t offset = cb_segment_offset(number, chunk->claimed);
		if (offset < size &&
		    (offset = cb_segment_offset(number, chunk->claimed++)) < size) {
			chunk->owners[offset / CB_SEGMENT_SIZE] = tree->owner;
			tree->next = cb_reference(number, (uint32_t)offset);
			return true;
		}
		if (!add_chunk(tree->forest, number))
			return false;
	}
}

static void name_task(const struct cb_thread_tree *tree)
{
	if (cb_key_number(tree->root->key))
		CB_SYSCALL(prctl, PR_GET_NAME, ((struct cb_task_record *)tree->root)->command);
}

static struct cb_record *add_record(struct cb_thread_tree *tree, struct cb_record *parent,
				    uint64_t key)
{
	if (!cb_segment_has_room(cb_reference_offset(tree->next)) && !claim_segment(tree))
		return NULL;
	struct cb_record *record = cb_record_at(tree, tree->next);
	record->parent = parent ? parent->reference : 0;
	record->reference = tree->next;
	CB_RELEASE(&record->key, key);
	tree->next += cb_record_size(key) / CB_RECORD_ALIGNMENT;
	if (++tree->records < RECORDS_WHILE_NAMING && parent && cb_key_kind(key) == CB_KEY_ENTRY)
		name_task(tree);
	return record;
}

bool cb_tree_start(struct cb_thread_tree *tree, uint32_t tid)
{
	uint64_t key = cb_key(CB_KEY_TASK, tid);
	if (tree->root && tree->root->key == key)
		return true;
	tree->records = 0;
	if ((tree->root = add_record(tree, NULL, key)))
		name_task(tree);
	return tree->root;
}

static uint64_t scatter(uint64_t number)
{
	return number * UINT64_C(0x9e3779b97f4a7c15);
}

/* A slot has a hash in its high half and a reference in its low, so rehashing reads no record. */
static uint64_t hash_of(uint32_t parent, uint64_t key)
{
	return scatter(scatter(key) + parent) & ~(uint64_t)UINT32_MAX;
}

static uint64_t *next_slot(const struct cb_thread_tree *tree, const uint64_t *slot)
{
	return &tree->slots[(size_t)(slot + 1 - tree->slots) & (((size_t)1 << tree->bits) - 1)];
}

/* The slot of a child, or the empty one where it belongs. */
static inline uint64_t *find_slot(const struct cb_thread_tree *tree, const struct cb_record *parent,
				  uint64_t key)
{
	uint64_t hash = hash_of(parent->reference, key);
	uint64_t *slot = &tree->slots[hash >> (64 - tree->bits)];
	for (; *slot; slot = next_slot(tree, slot)) {
		if ((*slot ^ hash) > UINT32_MAX)
			continue;
		const struct cb_record *record = cb_record_at(tree, (uint32_t)*slot);
		if (CB_RELAXED(&record->key) == key && record->parent == parent->reference)
			break;
	}
	return slot;
}

static void put(const struct cb_thread_tree *tree, uint64_t entry)
{
	uint64_t *slot = &tree->slots[entry >> (64 - tree->bits)];
	while (*slot)
		slot = next_slot(tree, slot);
	*slot = entry;
}

static CB_COLD bool enlarge(struct cb_thread_tree *tree)
{
	uint64_t *old = tree->slots;
	size_t capacity = old ? (size_t)1 << tree->bits : 0;
	unsigned bits = old ? tree->bits + 1 : 4;
	uint64_t *slots = cb_pool_take(tree->pool, sizeof(*slots) << bits);
	if (!slots)
		return false;
	tree->slots = slots;
	tree->bits = bits;
	for (size_t at = 0; at < capacity; at++)
		if (old[at])
			put(tree, old[at]);
	cb_pool_give(tree->pool, old, capacity * sizeof(*old));
	return true;
}

CB_APART struct cb_record *cb_tree_other_child(struct cb_thread_tree *tree,
					       struct cb_record *parent, uint64_t key)
{
	unsigned size = cb_record_size(CB_RELAXED(&parent->key));
	if (tree->next == parent->reference + size / CB_RECORD_ALIGNMENT &&
	    cb_segment_has_room(cb_reference_offset(tree->next)))
		return add_record(tree, parent, key);
	if (CB_UNLIKELY(4 * (tree->count + 1) > (size_t)3 << tree->bits) && !enlarge(tree))
		return NULL;
	uint64_t *slot = find_slot(tree, parent, key);
	if (*slot)
		return cb_record_at(tree, (uint32_t)*slot);
	struct cb_record *child = add_record(tree, parent, key);
	if (child) {
		*slot = hash_of(parent->reference, key) | child->reference;
		tree->count++;
	}
	return child;
}

CB_APART struct cb_tally *cb_tree_size(struct cb_thread_tree *tree, struct cb_tally *tally,
				       uint64_t size)
{
	struct cb_record *parent = &tally->record;
	uint64_t key = size < CB_NO_SIZE ? cb_key(CB_KEY_SIZE, size) : cb_key(CB_KEY_UNSIZED, 0);
	bool is_full = tally->sizes == CB_MOST_SIZES;
	if (is_full && size && size < CB_NO_SIZE && !cb_following_child(parent, key) &&
	    !*find_slot(tree, parent, key))
		key = cb_key(CB_KEY_RANGE, 64 - __builtin_clzll(size));
	uint32_t before = tree->records;
	struct cb_record *child = cb_child(tree, parent, key);
	tally->sizes += !is_full && tree->records != before;
	return (struct cb_tally *)child;
}
