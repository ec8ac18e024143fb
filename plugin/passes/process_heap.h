/* One process's live blocks, and what each calling context holds of them. The definitions are the
 * recorder's: see recorder/heap.h. */
#ifndef CALLBLAME_PASSES_PROCESS_HEAP_H
#define CALLBLAME_PASSES_PROCESS_HEAP_H

#include "passes/recorded_timeline.h"
#include "passes/suppress.h"

struct cb_block_entry;

/* The blocks of one calling context. Where the profile keeps sizes, those of one size in it. */
struct cb_holder {
	uint64_t size;
	uint32_t context;  /* the holder that stands for all sizes, which may be this one */
	uint32_t in_focus; /* 1 + its holder in the heap's `focus`, or 0 */
	uint64_t temporary;
	uint64_t share, peaks; /* its bytes at that peak, unless they have not changed since */
	/* Only in a context's own holder. */
	uint64_t blocks, regrown, last_size;
	bool may_replace;
	uint8_t shrunk; /* see cb_is_regrowth() */
};

struct cb_live_block {
	uint64_t address, size;
	uint64_t serial; /* tells it from the other blocks that have had its address; 0 for none */
	uint32_t holder;
};

/* Zero, given the first four, is empty. */
struct cb_process_heap {
	struct cb_profile *profile;
	struct cb_task task;
	uint64_t started;
	bool is_pool;
	bool has_carved;	       /* see lifetimes.c */
	bool inherits;		       /* as in cb_heap */
	void *ranges;		       /* a pool's blocks again, in a tree of tsearch() */
	struct cb_block_entry *blocks; /* uthash's head */
	struct cb_map keys;	       /* of the holders */
	CB_ARRAY(struct cb_holder) holders;
	CB_ARRAY(int64_t) live; /* by holder */
	CB_ARRAY(cb_node) nodes;
	uint64_t total, peak, peaks; /* `peaks` counts the times that one was reached */
	uint64_t now, peak_time;
	uint64_t reused; /* blocks whose addresses were given out again, with no free in between */
	struct cb_timeline_sampler sampler;
	struct cb_process_heap *focus; /* the blocks that FOCUS and EXCLUDE keep, or NULL; owned */
};

/* Moves the clock on, before the heap changes. */
struct cb_error *cb_process_heap_advance(struct cb_process_heap *heap, uint64_t time);

/* With `kept`, its blocks are in the focus too. */
struct cb_error *cb_process_heap_holder(struct cb_process_heap *heap, cb_node node, uint64_t size,
					bool kept, uint32_t *ret);

struct cb_error *cb_process_heap_add(struct cb_process_heap *heap, struct cb_live_block block);

/* Returns no block if none has this address. */
struct cb_live_block cb_process_heap_find(const struct cb_process_heap *heap, uint64_t address);

/* Returns no block for one that is unknown, such as one allocated before a fork. */
struct cb_live_block cb_process_heap_remove(struct cb_process_heap *heap, uint64_t address);

/* Ends a pool's blocks that overlap a range, if they are no larger than `largest`. */
void cb_process_heap_sweep(struct cb_process_heap *heap, uint64_t address, uint64_t size,
			   uint64_t largest);

/* Adds the values and the timeline to an event. What is still live counts as leaked. */
struct cb_error *cb_process_heap_state(struct cb_process_heap *heap, struct cb_event *event,
				       struct cb_runtime_blocks *runtime);

void cb_process_heap_deinit(struct cb_process_heap *heap);

#endif
