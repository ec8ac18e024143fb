/* The recorder's private memory. It is mapped with MADV_WIPEONFORK, so the child of any kind of
 * fork finds zeros, and starts afresh. */
#ifndef CALLBLAME_RECORDER_MEMORY_H
#define CALLBLAME_RECORDER_MEMORY_H

#include "recorder/shared.h"

/* Zeroed pages. On failure it returns NULL, and tells the command. */
void *cb_pages_take(size_t size);

/* One process's slabs, which its threads share without a lock. Zero is empty. */
struct cb_slabs {
	_Atomic uintptr_t newest;
	_Atomic(_Atomic int64_t *) charged; /* where the command learns what to refund */
};

/* Sizes are rounded up to 32, 64, 128... bytes. */
#define CB_SMALL_CLASSES 12

/* One thread's allocator. Set `slabs`, and zero the rest. */
struct cb_pool {
	struct cb_slabs *slabs;
	char *next, *end;
	size_t taken; /* from the slabs */
	void *unused[CB_SMALL_CLASSES];
};

/* Zeroed memory that is never given back, or NULL as above. The size is a multiple of 32. */
void *cb_pool_cut(struct cb_pool *pool, size_t size);

/* The same for memory that may be given back. */
void *cb_pool_take(struct cb_pool *pool, size_t size);

/* `memory` may be NULL. */
void cb_pool_give(struct cb_pool *pool, void *memory, size_t size);

/* Doubles an array, and keeps its items. On failure it is unchanged. */
bool cb_pool_grow(struct cb_pool *pool, void *array, size_t *capacity, size_t item_size);

#endif
