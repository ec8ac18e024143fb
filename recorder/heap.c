#include "recorder/heap.h"

#include <linux/futex.h>
#include <sys/param.h>

/* To limit contention, a thread replaces another thread's peak only if it is this much higher. */
#define PEAK_STEP 1024
/* The last of equal peaks counts, as in DHAT. Marking one is slow, so it stops after this many. */
#define MOST_TIES 65536
/* Bounds the compare-and-swap loop. The threads that make it fail mark the peak themselves. */
#define MOST_TRIES 256
/* A command that is silent for a minute is stopped, or no longer serves this process. */
#define WAIT_NS 50000000
#define MOST_WAITS 1200

union level_words {
	struct {
		int64_t headroom;
		uint64_t peaks;
	};
	unsigned __int128 both;
};

/* gcc inlines a double-word compare-and-swap only in this form. x86-64 and arm64 order it with the
 * additions to its first word; TSan would make it a lock, which does not. */
static __attribute__((no_sanitize("thread"))) bool
swap_level(struct cb_level *level, union level_words old, union level_words new)
{
	return __sync_bool_compare_and_swap((unsigned __int128 *)level, old.both, new.both);
}

/* The stores are ordered so that a signal handler's hook between them sees too few live bytes,
 * never too many, which it could record as a false peak. */
CB_APART void cb_heap_settle(struct cb_thread *thread, uint64_t size)
{
	int64_t again = (int64_t)MIN(size, CB_MOST_CREDIT), half = CB_MOST_CREDIT / 2;
	int64_t credit = CB_RELAXED(&thread->credit);
	int64_t wanted = credit < 0 ? MIN(half, CB_MOST_CREDIT - again) : MAX(half, again);
	if (credit < 0)
		CB_SET_RELAXED(&thread->credit, wanted);
	thread->heap->level.headroom += credit - wanted;
	CB_SET_RELAXED(&thread->credit, wanted);
}

/* The swap fails if the heap has changed since it was read, so however long this thread was held
 * up, the moment that it marks is the one that it measured. */
CB_APART void cb_heap_mark_peak(struct cb_thread *thread)
{
	struct cb_process_chunk *heap = thread->heap;
	int64_t credit = CB_RELAXED(&thread->credit), rise;
	bool threaded = CB_RELAXED(&thread->process->threaded);
	uint32_t setter = CB_RELAXED(&heap->peak_setter);
	bool own = !threaded || !setter || setter == thread->tree.owner;
	for (unsigned tries = 0;; tries++) {
		union level_words old = { { CB_RELAXED(&heap->level.headroom),
					    CB_RELAXED(&heap->level.peaks) } };
		rise = -old.headroom - credit;
		if (rise < (own ? !!tries : PEAK_STEP) || tries == MOST_TRIES)
			return;
		if (swap_level(&heap->level, old,
			       (union level_words){ { -credit, old.peaks + 1 } }))
			break;
	}
	/* With threads, ignore ties, to avoid contention on the cache line. */
	thread->ties = rise ? 0 : thread->ties + 1;
	thread->marks_ties = !threaded && thread->ties < MOST_TIES;
	CB_SET_RELAXED(&heap->peak_setter, thread->tree.owner);
	CB_SET_RELAXED(&heap->peak_tick, CB_RELAXED(&cb_shared->tick));
}

CB_APART struct cb_tally *cb_heap_proxy(struct cb_thread *thread, uint32_t reference)
{
	return (struct cb_tally *)cb_child(&thread->tree, thread->tree.root,
					   cb_key(CB_KEY_FREED, reference));
}

CB_COLD void cb_heap_evict(struct cb_thread *thread, struct cb_block block)
{
	cb_heap_release(thread, block);
}

static uint64_t allocator_of(const struct cb_thread *thread, uint32_t tally)
{
	const struct cb_record *record = cb_record_at(&thread->tree, tally);
	if (cb_key_is(record->key, CB_KEYS_SIZE))
		record = cb_record_at(&thread->tree, record->parent);
	return record->key;
}

/* A block may well lie where another allocator had one that ended with its arena. That allocator is
 * in another file, or one of the two forwards, as a class's operator new does. */
CB_COLD void cb_heap_displace(struct cb_thread *thread, struct cb_block block, uint32_t successor)
{
	uint64_t allocator = allocator_of(thread, successor),
		 old = allocator_of(thread, block.tally);
	const struct cb_call *call = CB_RELAXED(&thread->call);
	if (allocator == old ||
	    (cb_key_file(allocator) == cb_key_file(old) && !call->hook->rule.forwards))
		CB_SET_RELAXED(&thread->heap->reusing_allocator, allocator);
	cb_heap_evict(thread, block);
}

/* Makes room in one of the lesser tables. Returns no cells if there is none. */
static struct cb_cells cells_in(struct cb_thread *thread, _Atomic(struct cb_blocks *) *table,
				uintptr_t address, uint64_t size)
{
	struct cb_blocks *blocks = cb_blocks_get(table, &thread->pool);
	if (blocks && cb_blocks_extend(blocks, &thread->pool, address, size))
		return cb_blocks_find(blocks, address);
	thread->heap->blocks_lost = true;
	return (struct cb_cells){ 0 };
}

CB_COLD bool cb_heap_carve(struct cb_thread *thread, uintptr_t address, struct cb_block block,
			   struct cb_block rival)
{
	if (rival.size < block.size ||
	    allocator_of(thread, rival.tally) == allocator_of(thread, block.tally))
		return false;
	struct cb_cells cells = cells_in(thread, &thread->process->carved, address, block.size);
	if (cells.region && cb_cells_suffice(cells, block.size))
		cb_heap_place(thread, cells, address, block);
	return true;
}

CB_APART struct cb_block cb_heap_take_carved(struct cb_thread *thread, uintptr_t address)
{
	return cb_cells_take(cb_blocks_find(thread->process->carved, address), address);
}

/* In that table a block's size is its header's, and any tally will do. */
CB_APART void cb_heap_note_header(struct cb_thread *thread, uintptr_t address)
{
	const struct cb_addresses inner = thread->inner;
	const struct cb_block header = { 1, address - inner.start };
	thread->inner.end = 0;
	if (address <= inner.start || address >= inner.end)
		return;
	struct cb_cells cells =
		cells_in(thread, &thread->process->headers, inner.start, header.size);
	if (!cells.region || !cb_cells_suffice(cells, header.size))
		return;
	cb_cells_take(cells, inner.start);
	cb_cells_put(cells, inner.start, header);
}

CB_APART struct cb_block cb_heap_take_by_header(struct cb_thread *thread, uintptr_t *address)
{
	struct cb_process *process = thread->process;
	struct cb_block header =
		cb_cells_take(cb_blocks_find(process->headers, *address), *address);
	if (!header.tally)
		return header;
	*address += header.size;
	return cb_cells_take(cb_blocks_find(&process->blocks, *address), *address);
}

static void await_verdicts(struct cb_focus_level *focus)
{
	const struct timespec timeout = { .tv_nsec = WAIT_NS };
	uint32_t ticket = ++focus->asked, answered;
	cb_shared->doorbell++;
	CB_SYSCALL(futex, &cb_shared->doorbell, FUTEX_WAKE, 1);
	for (unsigned waits = 0; (int32_t)((answered = focus->answered) - ticket) < 0 &&
				 waits < MOST_WAITS && cb_command_is_alive();)
		waits += CB_SYSCALL(futex, &focus->answered, FUTEX_WAIT, answered, &timeout) ==
			 -ETIMEDOUT;
}

static struct cb_tally *focus_tally(struct cb_thread *thread, uint32_t reference)
{
	return (struct cb_tally *)cb_child(&thread->tree, thread->tree.root,
					   cb_key(CB_KEY_FREED, CB_IN_FOCUS | reference));
}

static CB_COLD void find_verdict(struct cb_thread *thread, struct cb_tally *tally,
				 uint32_t reference)
{
	struct cb_focus_level *focus = &thread->heap->focus;
	const struct cb_record *record = cb_record_at(&thread->tree, reference);
	/* All the sizes of a calling context share one question. */
	struct cb_tally *whole =
		cb_key_is(record->key, CB_KEYS_SIZE) ? focus_tally(thread, record->parent) : tally;
	if (whole && !whole->verdict && !focus->gave_up)
		await_verdicts(focus);
	uint64_t verdict = whole ? whole->verdict : CB_NO_VERDICT;
	if (!verdict)
		focus->gave_up = true;
	tally->verdict = verdict ? verdict : CB_DROPPED;
}

/* As in cb_heap_release(), a block leaves the level before its tally, and joins it after. */
CB_APART void cb_heap_change_focus(struct cb_thread *thread, uint32_t reference, int64_t change)
{
	struct cb_focus_level *focus = &thread->heap->focus;
	struct cb_tally *tally = focus_tally(thread, reference);
	if (tally && !CB_RELAXED(&tally->verdict))
		find_verdict(thread, tally, reference);
	if (!tally || CB_RELAXED(&tally->verdict) != CB_KEPT)
		return;
	if (change >= 0) {
		cb_live_change(tally, &focus->level, change);
		focus->level.headroom -= change;
		return;
	}
	for (unsigned tries = 0; tries < MOST_TRIES; tries++) {
		union level_words old = { { focus->level.headroom, focus->level.peaks } };
		if (old.headroom > 0)
			break;
		if (swap_level(&focus->level, old, (union level_words){ { 0, old.peaks + 1 } })) {
			CB_SET_RELAXED(&focus->peak_tick, CB_RELAXED(&cb_shared->tick));
			break;
		}
	}
	focus->level.headroom -= change;
	cb_live_change(tally, &focus->level, change);
}
