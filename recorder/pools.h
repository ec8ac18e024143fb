/* Ends a pool's blocks where the program calls no function to free them. */
#ifndef CALLBLAME_RECORDER_POOLS_H
#define CALLBLAME_RECORDER_POOLS_H

#include "recorder/thread.h"

/* Before a pool hands out a range, ends its blocks that overlap that. */
void cb_pool_reuse(struct cb_thread *thread, uintptr_t address, uint64_t size);

/* Ends the blocks of all pools that lie in a range that `call` frees or unmaps. */
void cb_pools_end_within(const struct cb_call *call, uintptr_t address, uint64_t size);

#endif
