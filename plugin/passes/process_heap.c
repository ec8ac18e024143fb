#include "passes/process_heap.h"

#include <search.h>

#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)cb_mix(*(const uint64_t *)(key)))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define ALL_SIZES UINT64_MAX

struct cb_block_entry {
	struct cb_live_block block;
	UT_hash_handle hh;
};

static struct cb_error *add_point(struct cb_process_heap *heap, uint64_t time, uint64_t total,
				  const int64_t *live, bool thin)
{
	return cb_sampler_add(&heap->sampler, (struct cb_point){ time, 0, total },
			      (struct cb_live_bytes){ live, heap->nodes.items, heap->nodes.count },
			      thin);
}

struct cb_error *cb_process_heap_advance(struct cb_process_heap *heap, uint64_t time)
{
	for (; heap; heap = heap->focus) {
		heap->now = MAX(heap->now, time - MIN(time, heap->started));
		if (cb_sampler_is_due(&heap->sampler, heap->now))
			CB_TRY(add_point(heap, heap->now, heap->total, heap->live.items, true));
	}
	return NULL;
}

static struct cb_error *find_holder(struct cb_process_heap *heap, cb_node node, uint64_t size,
				    uint32_t *ret)
{
	const uint64_t key[] = { node, size };
	CB_TRY(cb_map_add(&heap->keys, key, sizeof(key), ret));
	if (*ret < heap->holders.count)
		return NULL;
	CB_TRY(CB_PUSH(&heap->holders, (struct cb_holder){ size, .context = *ret }));
	CB_TRY(CB_PUSH(&heap->live, 0));
	return CB_PUSH(&heap->nodes, node);
}

struct cb_error *cb_process_heap_holder(struct cb_process_heap *heap, cb_node node, uint64_t size,
					bool kept, uint32_t *ret)
{
	CB_TRY(find_holder(heap, node, ALL_SIZES, ret));
	uint32_t context = *ret;
	if (heap->profile->keep_sizes)
		CB_TRY(find_holder(heap, node, size, ret));
	heap->holders.items[*ret].context = context;
	if (kept) {
		CB_TRY(find_holder(heap->focus, node, heap->holders.items[*ret].size, &context));
		heap->holders.items[*ret].in_focus = 1 + context;
	}
	return NULL;
}

static uint64_t share_of(const struct cb_process_heap *heap, size_t holder)
{
	return heap->holders.items[holder].peaks == heap->peaks
		       ? heap->holders.items[holder].share
		       : (uint64_t)heap->live.items[holder];
}

/* The heap is largest just before some free, or at the end. The last of equal peaks counts. */
static void look_for_peak(struct cb_process_heap *heap)
{
	if (heap->total < heap->peak)
		return;
	heap->peak = heap->total;
	heap->peak_time = heap->now;
	heap->peaks++;
}

static void change(struct cb_process_heap *heap, struct cb_live_block block, int64_t sign)
{
	for (uint32_t next = 1 + block.holder; next; heap = heap->focus) {
		uint32_t index = next - 1;
		struct cb_holder *holder = &heap->holders.items[index];
		if (sign < 0)
			look_for_peak(heap);
		holder->share = share_of(heap, index);
		holder->peaks = heap->peaks;
		heap->holders.items[holder->context].blocks += (uint64_t)sign;
		heap->live.items[index] += sign * (int64_t)block.size;
		heap->total += (uint64_t)sign * block.size;
		next = holder->in_focus;
	}
}

static uint64_t end_of(const struct cb_live_block *block)
{
	return block->address + MIN(MAX(block->size, 1), UINT64_MAX - block->address);
}

/* A pool's blocks never overlap, so a range is equal to any block that it overlaps. */
static int compare_ranges(const void *left, const void *right)
{
	const struct cb_live_block *a = left, *b = right;
	return a->address == b->address ? 0 : (a->address >= end_of(b)) - (b->address >= end_of(a));
}

void cb_process_heap_sweep(struct cb_process_heap *heap, uint64_t address, uint64_t size,
			   uint64_t largest)
{
	const struct cb_live_block range = { address, .size = size }, *const * found;
	while ((found = tfind(&range, &heap->ranges, compare_ranges)) && (*found)->size <= largest)
		cb_process_heap_remove(heap, (*found)->address);
}

struct cb_live_block cb_process_heap_find(const struct cb_process_heap *heap, uint64_t address)
{
	struct cb_block_entry *entry;
	HASH_FIND(hh, heap->blocks, &address, sizeof(address), entry);
	return entry ? entry->block : (struct cb_live_block){ 0 };
}

struct cb_live_block cb_process_heap_remove(struct cb_process_heap *heap, uint64_t address)
{
	struct cb_block_entry *entry;
	HASH_FIND(hh, heap->blocks, &address, sizeof(address), entry);
	if (!entry)
		return (struct cb_live_block){ 0 };
	struct cb_live_block block = entry->block;
	tdelete(&block, &heap->ranges, compare_ranges);
	HASH_DELETE(hh, heap->blocks, entry);
	free(entry);
	change(heap, block, -1);
	return block;
}

struct cb_error *cb_process_heap_add(struct cb_process_heap *heap, struct cb_live_block block)
{
	cb_process_heap_sweep(heap, block.address, block.size, UINT64_MAX);
	heap->reused += cb_process_heap_remove(heap, block.address).serial != 0;
	if (block.size > INT64_MAX - heap->total)
		return cb_error_new("the live bytes are too many for 64 bits");
	struct cb_block_entry *entry = malloc(sizeof(*entry));
	if (!entry)
		return &cb_no_memory;
	entry->block = block;
	HASH_ADD(hh, heap->blocks, block.address, sizeof(block.address), entry);
	/* uthash leaves out an entry that it has no memory for. */
	if (!entry->hh.tbl) {
		free(entry);
		return &cb_no_memory;
	}
	change(heap, block, 1);
	return heap->is_pool && !tsearch(&entry->block, &heap->ranges, compare_ranges)
		       ? &cb_no_memory
		       : NULL;
}

static struct cb_error *find_label(const struct cb_process_heap *heap, size_t holder,
				   struct cb_event *event, cb_node *ret)
{
	uint64_t size = heap->holders.items[holder].size;
	*ret = heap->nodes.items[holder];
	return size == ALL_SIZES ? NULL
				 : cb_profile_blocks(heap->profile, event,
						     &(struct cb_size){ size, size }, ret);
}

static struct cb_error *state_holder(const struct cb_process_heap *heap, size_t index,
				     struct cb_event *event, struct cb_runtime_blocks *runtime)
{
	const struct cb_holder *holder = &heap->holders.items[index];
	struct cb_tree *tree = &event->tree;
	cb_node node = heap->nodes.items[index];
	uint64_t live = (uint64_t)heap->live.items[index];
	bool kept = !live;
	if (live)
		CB_TRY(cb_runtime_keeps(runtime, tree, node,
					heap->holders.items[holder->context].blocks, &kept));
	if (holder->regrown)
		CB_TRY(cb_tree_add(tree, node, CB_REGROWN, holder->regrown));
	if (kept && !holder->temporary)
		return NULL;
	CB_TRY(find_label(heap, index, event, &node));
	CB_TRY(cb_tree_add(tree, node, CB_LEAKED, kept ? 0 : live));
	return cb_tree_add(tree, node, CB_TEMPORARY, holder->temporary);
}

/* Fills in the peak and the timeline. */
static struct cb_error *state_peak(struct cb_process_heap *heap, struct cb_event *event,
				   struct cb_heap *ret)
{
	CB_AUTO_FREE int64_t *shares = calloc(heap->holders.count + 1, sizeof(*shares));
	if (!shares)
		return &cb_no_memory;
	look_for_peak(heap);
	for (size_t i = 0; i < heap->holders.count; i++) {
		cb_node node;
		if (!(shares[i] = (int64_t)share_of(heap, i)))
			continue;
		CB_TRY(find_label(heap, i, event, &node));
		CB_TRY(cb_heap_share(ret, node, (uint64_t)shares[i]));
	}
	if (heap->peak > heap->total)
		CB_TRY(add_point(heap, heap->peak_time, heap->peak, shares, false));
	CB_TRY(add_point(heap, heap->now, heap->total, heap->live.items, false));
	ret->task = heap->task;
	return cb_sampler_fill(&heap->sampler, ret);
}

struct cb_error *cb_process_heap_state(struct cb_process_heap *heap, struct cb_event *event,
				       struct cb_runtime_blocks *runtime)
{
	CB_SCOPED(cb_heap, stated);
	CB_TRY(cb_tree_add(&event->tree, CB_ROOT, CB_LEAKED, 0));
	CB_TRY(cb_tree_add(&event->tree, CB_ROOT, CB_TEMPORARY, 0));
	for (size_t i = 0; i < heap->holders.count; i++)
		CB_TRY(state_holder(heap, i, event, runtime));
	CB_TRY(state_peak(heap, event, &stated));
	stated.inherits = heap->inherits;
	CB_TRY(cb_profile_heap(heap->profile, event, &stated));
	if (!heap->focus)
		return NULL;
	CB_TRY(state_peak(heap->focus, event, &stated));
	return cb_heaps_add(&event->focus.heaps, &stated, heap->profile->keep_tasks);
}

void cb_process_heap_deinit(struct cb_process_heap *heap)
{
	struct cb_block_entry *entry = heap->blocks;
	HASH_CLEAR(hh, heap->blocks);
	for (struct cb_block_entry *next; entry; entry = next) {
		next = entry->hh.next;
		tdelete(&entry->block, &heap->ranges, compare_ranges);
		free(entry);
	}
	for (struct cb_process_heap *part = heap; part; part = part->focus) {
		cb_map_deinit(&part->keys);
		free(part->holders.items);
		free(part->live.items);
		free(part->nodes.items);
		cb_sampler_deinit(&part->sampler);
	}
	free(heap->focus);
}
