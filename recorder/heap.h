/* Keeps each tally's live bytes, and its share of the process's peak.
 * The heap is largest just before some free, or at the end, so only a free looks for a new peak.
 * A thread knows the live bytes but for the other threads' credit: exactly, if it is alone. */
#ifndef CALLBLAME_RECORDER_HEAP_H
#define CALLBLAME_RECORDER_HEAP_H

#include "recorder/thread.h"

/* Records a new peak if the live bytes have reached the old one. */
void cb_heap_mark_peak(struct cb_thread *thread);

/* Brings the thread's credit back into its bounds, so that this size fits next time. */
void cb_heap_settle(struct cb_thread *thread, uint64_t size);

struct cb_tally *cb_heap_proxy(struct cb_thread *thread, uint32_t reference);

/* The tally that this thread may write to: the one referred to if it owns that, and else a proxy
 * with a CB_KEY_FREED key. NULL if there is no room. */
static inline struct cb_tally *cb_heap_tally(struct cb_thread *thread, uint32_t reference)
{
	struct cb_tally *tally = cb_own_tally(&thread->tree, reference);
	return CB_LIKELY(tally) ? tally : cb_heap_proxy(thread, reference);
}

/* The releases let the command read `live`, `peaks` and `share` while they change. */
static inline void cb_live_change(struct cb_tally *tally, struct cb_level *level, int64_t change)
{
	uint64_t peaks = CB_RELAXED(&level->peaks);
	int64_t live = CB_RELAXED(&tally->live), share = CB_RELAXED(&tally->share);
	CB_SET_RELAXED(&tally->share, CB_RELAXED(&tally->peaks) == peaks ? share : live);
	CB_RELEASE(&tally->peaks, peaks);
	CB_RELEASE(&tally->live, live + change);
}

/* Repeats a change against the focus's level, if the tally is kept. It may wait for the command. */
void cb_heap_change_focus(struct cb_thread *thread, uint32_t reference, int64_t change);

static inline void cb_tally_change(struct cb_thread *thread, uint32_t reference, int64_t change)
{
	struct cb_tally *tally = cb_heap_tally(thread, reference);
	if (CB_LIKELY(tally))
		cb_live_change(tally, &thread->heap->level, change);
	if (CB_UNLIKELY(thread->focuses))
		cb_heap_change_focus(thread, reference, change);
}

static inline void cb_credit_change(struct cb_thread *thread, int64_t change, uint64_t size)
{
	int64_t credit = CB_RELAXED(&thread->credit) + change;
	CB_SET_RELAXED(&thread->credit, credit);
	if (CB_UNLIKELY((uint64_t)credit > CB_MOST_CREDIT))
		cb_heap_settle(thread, size);
}

/* A block leaves the level before its tally, and joins it after. So at any moment that another
 * thread takes for the peak, the tallies hold at least what the level says. */
static inline void cb_heap_release(struct cb_thread *thread, struct cb_block block)
{
	if (CB_RELAXED(&thread->heap->level.headroom) + CB_RELAXED(&thread->credit) <
	    thread->marks_ties)
		cb_heap_mark_peak(thread);
	cb_credit_change(thread, (int64_t)block.size, block.size);
	cb_tally_change(thread, block.tally, -(int64_t)block.size);
}

/* For a block that was freed in a way that no hook sees. */
void cb_heap_evict(struct cb_thread *thread, struct cb_block block);

/* The same, when `successor` is the tally of a block that has taken its place. */
void cb_heap_displace(struct cb_thread *thread, struct cb_block block, uint32_t successor);

static inline void cb_heap_place(struct cb_thread *thread, struct cb_cells cells, uintptr_t address,
				 struct cb_block block)
{
	struct cb_block old = cb_cells_take(cells, address);
	if (CB_UNLIKELY(old.tally))
		cb_heap_displace(thread, old, block.tally);
	if (CB_UNLIKELY((old = cb_cells_put(cells, address, block)).tally))
		cb_heap_displace(thread, old, block.tally);
}

/* An allocator may cut its blocks out of another's, as a class does from an arena. The first then
 * needs the arena's cell, so it goes into a second table. False if `rival` is no such arena. */
bool cb_heap_carve(struct cb_thread *thread, uintptr_t address, struct cb_block block,
		   struct cb_block rival);

struct cb_block cb_heap_take_carved(struct cb_thread *thread, uintptr_t address);

/* A wrapper may put a header before its block. If its free was inlined, only the header is seen to
 * be freed. So if the block at `address` lies in thread->inner, this notes the way from there to
 * it. */
void cb_heap_note_header(struct cb_thread *thread, uintptr_t address);

struct cb_block cb_heap_take_by_header(struct cb_thread *thread, uintptr_t *address);

/* Also puts back a block that a realloc has failed to replace. */
static inline void cb_heap_add(struct cb_thread *thread, uintptr_t address, struct cb_block block,
			       const struct cb_hook *hook)
{
	struct cb_blocks *blocks = &thread->process->blocks;
	struct cb_cells cells;
	while (CB_UNLIKELY(!cb_cells_suffice(
		cells = cb_blocks_find_near(blocks, &thread->near, address), block.size))) {
		if (!cb_blocks_extend(blocks, &thread->pool, address, block.size)) {
			thread->heap->blocks_lost = true;
			return;
		}
	}
	struct cb_block old = { 0 };
	if (CB_UNLIKELY(hook->rule.forwards) && !hook->is_runtime)
		old = cb_cells_rival(cells, address, block.size);
	if (CB_LIKELY(!old.tally) || !cb_heap_carve(thread, address, block, old))
		cb_heap_place(thread, cells, address, block);
	cb_tally_change(thread, block.tally, (int64_t)block.size);
	cb_credit_change(thread, -(int64_t)block.size, block.size);
}

/* Comes before the block is really freed, since another thread may then get it at once. Returns no
 * block for one that is unknown, such as one allocated before a fork. If *address is that of a
 * block's header, it becomes the block's. */
static inline struct cb_block cb_heap_remove(struct cb_thread *thread, uintptr_t *address,
					     const struct cb_hook *hook)
{
	struct cb_process *process = thread->process;
	struct cb_block block = { 0 };
	if (CB_UNLIKELY(CB_RELAXED(&process->carved)) && hook->rule.forwards)
		block = cb_heap_take_carved(thread, *address);
	if (CB_LIKELY(!block.tally))
		block = cb_cells_take(
			cb_blocks_find_near(&process->blocks, &thread->near, *address), *address);
	if (CB_UNLIKELY(!block.tally) && CB_RELAXED(&process->headers))
		block = cb_heap_take_by_header(thread, address);
	if (CB_LIKELY(block.tally))
		cb_heap_release(thread, block);
	return block;
}

#endif
