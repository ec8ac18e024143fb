/* What the recorder keeps for each thread and each process. Nothing here takes a lock, since a
 * signal handler may interrupt a hook anywhere, and never return to it. */
#ifndef CALLBLAME_RECORDER_THREAD_H
#define CALLBLAME_RECORDER_THREAD_H

#include "callblame/scan.h"
#include "recorder/blocks.h"
#include "recorder/stack.h"
#include "recorder/tree.h"

/* A process has one for malloc's heap, which also counts the other watches, and one for each pool.
 */
struct cb_process {
	_Atomic(struct cb_process_chunk *) chunk; /* NULL until it starts */
	_Atomic uint32_t pid;			  /* if it is known before that */
	_Atomic uint32_t serial, thread_count, task_count;
	_Atomic(struct cb_thread *) threads, next_to_check;
	_Atomic(const struct cb_local *) first_thread;
	atomic_bool threaded;		/* another thread than that has run a hook */
	_Atomic uint64_t largest_block; /* that a pool has handed out */
	bool started_here;		/* it is not the child of a fork */
	struct cb_slabs slabs;
	struct cb_forest forest;
	/* See cb_heap_carve() and cb_heap_note_header(). Each is NULL until it is needed. */
	_Atomic(struct cb_blocks *) carved, headers;
	struct cb_blocks blocks;
};

/* One thread's state. After the thread has ended, a later one reuses it. */
struct cb_thread {
	struct cb_process *process;	      /* NULL in the child of a fork */
	_Atomic(const struct cb_call *) call; /* whose hook is using this state, or NULL */
	atomic_bool changing;		      /* that hook may have half changed the counts */
	bool keeps_sizes, focuses;
	_Atomic(struct cb_thread *) *slot; /* in its holder's cb_local */
	bool marks_ties;		   /* a heap that equals the peak is a new peak */
	uint32_t ties;			   /* the peaks in a row that only equalled the last */
	struct cb_process_chunk *heap;
	_Atomic int64_t credit; /* bytes that it has reserved, and that no block has */
	uintptr_t last_block;	/* that it allocated */
	uint32_t last_tally;	/* that block's, or 0 */
	_Atomic(const struct cb_call *) reallocating; /* whose block is in no table, or NULL */
	struct cb_addresses
		inner; /* what the allocator that is running got from another, or empty */
	struct cb_last_regions near;
	struct cb_thread_tree tree;
	struct cb_stack stack;
	struct cb_pool pool;
	struct cb_mapping_log *log; /* or NULL */
	size_t logged;		    /* events in it */
	/* What a signal handler's hook found and did, for the interrupted one to undo. */
	_Atomic(const struct cb_call *) interrupted;
	atomic_bool was_changing;
	_Atomic int64_t returned_credit;
	/* A generation count in the high half, and the owner's tid in the low. See thread.c. */
	_Atomic uint64_t lease;
	_Atomic(const struct cb_local *) holder;
	struct cb_thread *next;
};

struct cb_local {
	_Atomic(struct cb_thread *) threads[1 + CB_MOST_POOLS]; /* by heap */
	/* For sampling: the bytes until the next, and the state of its random numbers, or 0. */
	volatile uint64_t countdown;
	uint64_t random;
	uintptr_t signal_stack, signal_stack_size; /* as sigaltstack() set them */
	struct cb_addresses
		lent_stacks; /* holds the parts of its stack that it gave to makecontext() */
};

extern _Thread_local struct cb_local cb_local __attribute__((tls_model("initial-exec")));

extern unsigned cb_pool_count;

/* How to start a scan. A recorder that cannot scan has none. */
extern const struct cb_scan_control cb_scan_offer __attribute__((weak, visibility("hidden")));

bool cb_threads_init(void);

/* Heap 0 is malloc's, and the pools count from 1. */
bool cb_heap_has_started(unsigned heap);

/* Call it in the child of a fork. */
void cb_threads_forked(void);

/* NULL if it has recorded nothing, or if the caller may be the child of a vfork. */
struct cb_process *cb_own_process(void);

/* Gives the calling thread a cb_thread in place of `old`. False if there is none to be had. */
bool cb_thread_replace(struct cb_thread *old, unsigned heap);
void cb_thread_retire(struct cb_thread *thread);

/* Returns NULL if nothing can be recorded. A hook that interrupts another, by a signal, gives the
 * thread a new cb_thread to keep, since the handler may longjmp and never resume the first hook. */
static inline struct cb_thread *cb_thread_enter_heap(const struct cb_call *call, unsigned heap)
{
	for (;;) {
		struct cb_thread *thread = CB_RELAXED(&cb_local.threads[heap]);
		if (CB_LIKELY(thread && thread->process && !CB_RELAXED(&thread->call))) {
			CB_SET_RELAXED(&thread->call, call);
			atomic_signal_fence(memory_order_seq_cst);
			/* It is not ours if handlers took it between the test and the store. */
			if (CB_LIKELY(thread == CB_RELAXED(&cb_local.threads[heap])) ||
			    thread->interrupted == call)
				return thread;
		} else if (!cb_thread_replace(thread, heap)) {
			return NULL;
		}
	}
}

static inline struct cb_thread *cb_thread_enter(const struct cb_call *call)
{
	return cb_thread_enter_heap(call, 0);
}

static inline void cb_thread_start_change(struct cb_thread *thread)
{
	CB_SET_RELAXED(&thread->changing, true);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void cb_thread_leave(struct cb_thread *thread)
{
	_Atomic(struct cb_thread *) *slot = thread->slot;
	CB_RELEASE(&thread->changing, false);
	CB_RELEASE(&thread->call, NULL);
	atomic_signal_fence(memory_order_seq_cst);
	if (CB_UNLIKELY(thread != CB_RELAXED(slot)))
		cb_thread_retire(thread);
}

#endif
