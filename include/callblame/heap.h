/* One process's heap: who held it when it was largest, and its size over time.
 * Peaks do not add up, so each heap stays whole here. A tree has the CB_MERGE_HIGHEST values of
 * one: see cb_heaps_show(). */
#ifndef CALLBLAME_HEAP_H
#define CALLBLAME_HEAP_H

#include "callblame/account.h"
#include "callblame/frame.h"
#include "callblame/tree.h"

/* The bounds of a timeline. A source thins a longer one. */
#define CB_MAX_POINTS 1024u
#define CB_MAX_SERIES 4096u

/* What one calling context held of a CB_MERGE_HIGHEST value. A node may have several shares. */
struct cb_share {
	cb_node node;
	enum cb_value value;
	uint64_t bytes;
};

struct cb_point {
	uint64_t time;	   /* nanoseconds since the process started */
	uint64_t resident; /* bytes, or 0 if not known */
	uint64_t live;	   /* bytes, in all calling contexts */
};

/* The live bytes of one calling context. A node may have several series. */
struct cb_series {
	cb_node node;
	uint64_t *live; /* one for each point */
};

/* Zero is empty. Its nodes are those of the outermost allocators. */
struct cb_heap {
	struct cb_task task;
	uint64_t peak; /* the sum of the shares of CB_PEAK, before any filter */
	CB_ARRAY(struct cb_share) shares;
	CB_ARRAY(struct cb_point) points; /* in order of time */
	CB_ARRAY(struct cb_series) series;
	struct cb_account account;	      /* the one that the shares of CB_RESIDENT are from */
	CB_ARRAY(struct cb_account) accounts; /* in order of time */
	uint64_t high_water; /* the kernel's VmHWM less the recorder's share, or 0 */
	/* It is a forked child's. One that went on to exec does not count, since it made only the
	 * few blocks that it needed for that. */
	bool inherits;
};

static inline const struct cb_account *cb_heap_last_account(const struct cb_heap *heap)
{
	return heap->accounts.count ? &heap->accounts.items[heap->accounts.count - 1]
				    : &heap->account;
}

struct cb_error *cb_heap_hold(struct cb_heap *heap, cb_node node, enum cb_value value,
			      uint64_t bytes);

/* Adds a share to the peak. */
static inline struct cb_error *cb_heap_share(struct cb_heap *heap, cb_node node, uint64_t bytes)
{
	return cb_heap_hold(heap, node, CB_PEAK, bytes);
}

/* Appends a point. All points come before the first series. */
struct cb_error *cb_heap_point(struct cb_heap *heap, struct cb_point point);

/* Adds a copy of `live`, which has a number for each point. */
struct cb_error *cb_heap_series(struct cb_heap *heap, cb_node node, const uint64_t *live);

/* Puts the heap's shares in the tree, in place of any other heap's. */
struct cb_error *cb_heap_show(const struct cb_heap *heap, struct cb_tree *tree);

void cb_heap_deinit(struct cb_heap *heap);

/* By falling peak. */
struct cb_heaps {
	struct cb_heap *items;
	size_t count, capacity;
	size_t shown; /* the one whose peak is in the tree */
};

/* Takes over *heap and leaves it empty. Only the heaps with the highest peak and the most resident
 * memory stay, in all or, with `by_process`, for each pid. The earlier wins a tie. */
struct cb_error *cb_heaps_add(struct cb_heaps *heaps, struct cb_heap *heap, bool by_process);

/* The one with the most resident memory, or NULL if none has an account. */
const struct cb_heap *cb_heaps_largest(const struct cb_heaps *heaps);

/* Puts the largest heap's CB_RESIDENT in the tree. Its peak goes with it if it is clearly the
 * largest and `highest_peak` is not set; otherwise the highest peak does. */
struct cb_error *cb_heaps_show(struct cb_heaps *heaps, struct cb_tree *tree, bool highest_peak);

void cb_heaps_deinit(struct cb_heaps *heaps);

#endif
