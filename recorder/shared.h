/* Maps the memory that this process shares with the command. No descriptor stays open. */
#ifndef CALLBLAME_RECORDER_SHARED_H
#define CALLBLAME_RECORDER_SHARED_H

#include "callblame/recorder.h"
#include "sources/recorder/system.h"

#define CB_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CB_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Keeps a slow path, and its stack frame, out of the code that every call runs. */
#define CB_APART __attribute__((noinline))
#define CB_EXPORT __attribute__((visibility("default")))
#define CB_COLD __attribute__((cold, noinline))
#define CB_RELAXED(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define CB_SET_RELAXED(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)
#define CB_ACQUIRE(atomic) atomic_load_explicit(atomic, memory_order_acquire)
#define CB_RELEASE(atomic, value) atomic_store_explicit(atomic, value, memory_order_release)
/* For what only one thread writes. */
#define CB_ADD_RELAXED(atomic, amount) CB_SET_RELAXED(atomic, CB_RELAXED(atomic) + (amount))

/* NULL outside a run. */
extern struct cb_shared *cb_shared;
extern uint64_t cb_page_size;

bool cb_shared_open(const char *path);

/* Whether the seccomp filters would let a new program open it. */
bool cb_shared_may_open(void);

/* False once the command has reported, has failed, or was killed. */
bool cb_command_is_alive(void);

/* Tells the command that calls go uncounted, since a system call gave this result. */
void cb_shared_fail(long result);

/* Each of these tells the command if it fails, and returns false, 0 or NULL. */
bool cb_shared_charge(int64_t bytes);
/* Returns the offset of zeroed units, and charges `charge` bytes for them. */
uint64_t cb_shared_take(uint64_t size, int64_t charge);
/* `offset` is that of a page. A fork's child does not inherit the mapping. */
void *cb_shared_map(uint64_t offset, uint64_t size);
/* The same for reading. It returns the address or minus an errno, and tells nobody. */
long cb_shared_view(uint64_t offset, uint64_t size);
void *cb_chunk_take(enum cb_chunk_kind kind, uint64_t size);

/* For units that were never written to. */
void cb_shared_give(uint64_t offset, uint64_t size, int64_t charge);

/* `list` holds the offset of its newest chunk. */
void cb_chunk_push_on(_Atomic uint64_t *list, struct cb_chunk *chunk);

static inline void cb_chunk_push(struct cb_chunk *chunk)
{
	cb_chunk_push_on(&cb_shared->newest, chunk);
}

/* Whether the word at an address can be read. */
bool cb_is_readable(uintptr_t address);

/* Blocks all but the synchronous signals, which kill if they are blocked. Returns the old mask. */
uint64_t cb_signals_block(void);
void cb_signals_restore(uint64_t mask);

/* Wakes the command, and sleeps while a futex holds `value`. False if the command is gone. */
bool cb_shared_wait(_Atomic uint32_t *futex, uint32_t value);

/* The same, and false after so many naps. */
#define CB_NAPS_A_SECOND 20
bool cb_shared_wait_for(_Atomic uint32_t *futex, uint32_t value, uint64_t naps);

/* Pushes a request, and waits. False if the command is gone. */
bool cb_shared_ask(struct cb_request_chunk *request);

#endif
