/* One thread's calling contexts, in memory that the command can read. */
#ifndef CALLBLAME_RECORDER_TREE_H
#define CALLBLAME_RECORDER_TREE_H

#include "recorder/memory.h"

/* A process's chunks of nodes, by their numbers. Zero is empty. */
struct cb_forest {
	_Atomic uint32_t newest;
	_Atomic(struct cb_nodes_chunk *) chunks[CB_MOST_CHUNKS];
};

struct cb_thread_tree {
	struct cb_record *root;
	struct cb_forest *forest;
	uint32_t owner; /* from 1 */
	struct cb_pool *pool;
	uint32_t next;	  /* the reference for the next record, if its segment has room */
	uint32_t records; /* since the root */
	/* Finds the records that do not directly follow their parents. */
	uint64_t *slots;
	unsigned bits; /* of its capacity */
	size_t count;
};

/* Sets `root` to a record for this thread. False if there is no room. */
bool cb_tree_start(struct cb_thread_tree *tree, uint32_t tid);

/* The new frames of a stack are added in a row, so most records directly follow their parent. */
static inline struct cb_record *cb_following_child(struct cb_record *parent, uint64_t key)
{
	struct cb_record *next =
		(void *)((char *)parent + cb_record_size(CB_RELAXED(&parent->key)));
	return CB_RELAXED(&next->key) == key && next->parent == parent->reference ? next : NULL;
}

/* Each returns NULL if there is no room. */
struct cb_record *cb_tree_other_child(struct cb_thread_tree *tree, struct cb_record *parent,
				      uint64_t key);

static inline struct cb_record *cb_child(struct cb_thread_tree *tree, struct cb_record *parent,
					 uint64_t key)
{
	struct cb_record *next = cb_following_child(parent, key);
	return next ? next : cb_tree_other_child(tree, parent, key);
}

/* The tally for one size of a tally's calls, or for none if that is CB_NO_SIZE or more. */
struct cb_tally *cb_tree_size(struct cb_thread_tree *tree, struct cb_tally *tally, uint64_t size);

/* A relaxed load is enough: a chunk is added before any reference into it exists. */
static inline struct cb_nodes_chunk *cb_chunk_of(const struct cb_thread_tree *tree,
						 uint32_t reference)
{
	return CB_RELAXED(&tree->forest->chunks[cb_reference_chunk(reference)]);
}

static inline struct cb_record *cb_record_at(const struct cb_thread_tree *tree, uint32_t reference)
{
	return (void *)((char *)cb_chunk_of(tree, reference) + cb_reference_offset(reference));
}

/* NULL if it is another thread's. */
static inline struct cb_tally *cb_own_tally(const struct cb_thread_tree *tree, uint32_t reference)
{
	struct cb_nodes_chunk *chunk = cb_chunk_of(tree, reference);
	uint32_t offset = cb_reference_offset(reference);
	return chunk->owners[offset / CB_SEGMENT_SIZE] == tree->owner
		       ? (void *)((char *)chunk + offset)
		       : NULL;
}

#endif
