#include "recorder/heap.h"

#include <sys/param.h>

/* To limit contention, a thread replaces another thread's peak only if it is this much higher. */
#define PEAK_STEP 1024
/* The last of equal peaks counts, as in DHAT. Marking one is slow, so it stops after this many. */
#define MOST_TIES 65536
/* Bounds the compare-and-swap loop. The threads that make it fail mark the peak themselves. */
#define MOST_TRIES 256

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
