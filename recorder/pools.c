/* Unlike a free, this reads its neighbours' cells, and two threads may end one block at once. So
 * it takes a block with an atomic exchange. */
#include "recorder/pools.h"

#include <sys/param.h>

#include "recorder/heap.h"

/* The blocks to end: those that overlap the range, and are no larger than `largest`. */
struct sweep {
	struct cb_thread *thread;
	uintptr_t start, end;
	uint64_t largest;
	bool has_earlier; /* a block that starts before the range was seen */
};

static bool is_swept(struct sweep *sweep, uintptr_t address, uint64_t size)
{
	sweep->has_earlier |= address < sweep->start;
	return address < sweep->end && address + MAX(size, 1) > sweep->start &&
	       size <= sweep->largest;
}

static void end_block(const struct sweep *sweep, struct cb_block block)
{
	if (block.tally)
		cb_heap_evict(sweep->thread, block);
}

static void sweep_small(struct sweep *sweep, struct cb_small_blocks *small, uintptr_t granule)
{
	for (; small; small = CB_ACQUIRE(&small->next)) {
		for (size_t i = 0; i < CB_GRANULE_SIZE / CB_SMALL_STEP; i++) {
			uint32_t *tally = &small->tallies[i];
			if (!__atomic_load_n(tally, __ATOMIC_ACQUIRE))
				continue;
			uint8_t size = __atomic_load_n(&small->sizes[i], __ATOMIC_RELAXED);
			if (is_swept(sweep, granule + i * CB_SMALL_STEP + small->residue, size))
				end_block(sweep,
					  (struct cb_block){
						  __atomic_exchange_n(tally, 0, __ATOMIC_ACQ_REL),
						  size });
		}
	}
}

/* Sweeps the blocks that start in the granule of an address, or in as much more as has no
 * granules. Returns the size of that span. */
static uintptr_t sweep_span(struct sweep *sweep, uintptr_t address)
{
	uintptr_t granule = address - address % CB_GRANULE_SIZE;
	struct cb_cells cells = cb_blocks_find(&sweep->thread->process->blocks, granule);
	if (!cells.region)
		return (uintptr_t)CB_REGION_SIZE << CB_LEVEL_BITS;
	uintptr_t span = cells.granule ? CB_GRANULE_SIZE : CB_REGION_SIZE;
	uint64_t cell = cells.region->cell;
	uintptr_t start = address - address % CB_REGION_SIZE + (cell >> (64 - CB_REGION_BITS));
	if (cell && start / span == address / span &&
	    is_swept(sweep, start, cb_region_block(cells.region, cell).size))
		end_block(sweep,
			  cb_region_block(cells.region, atomic_exchange(&cells.region->cell, 0)));
	cell = cells.granule ? cells.granule->cell : 0;
	if (cell && is_swept(sweep, granule + (cell >> (64 - CB_GRANULE_BITS)),
			     cb_granule_block(cell).size))
		end_block(sweep, cb_granule_block(atomic_exchange(&cells.granule->cell, 0)));
	sweep_small(sweep, cells.small, granule);
	return span;
}

static void sweep_range(struct sweep *sweep)
{
	for (uintptr_t at = sweep->start; at < sweep->end; at++)
		at |= sweep_span(sweep, at) - 1;
}

/* Blocks do not overlap, so of those that start earlier only the nearest can reach the range. */
CB_APART void cb_pool_reuse(struct cb_thread *thread, uintptr_t address, uint64_t size)
{
	_Atomic uint64_t *largest = &thread->process->largest_block;
	for (uint64_t old = *largest;
	     old < size && !atomic_compare_exchange_weak(largest, &old, size);)
		;
	struct sweep sweep = { thread, address, address + size, UINT64_MAX, false };
	sweep_range(&sweep);
	for (uintptr_t at = address - address % CB_GRANULE_SIZE;
	     size && at && !sweep.has_earlier && address - at < *largest;) {
		at--;
		at &= -sweep_span(&sweep, at);
	}
}

/* A pool's block may fill all of a block from malloc. In another pool's, it must be the smaller:
 * of two that are the same, neither holds the other. */
CB_APART void cb_pools_end_within(const struct cb_call *call, uintptr_t address, uint64_t size)
{
	for (unsigned heap = 1; size && heap <= cb_pool_count; heap++) {
		struct cb_thread *thread = heap != call->hook->heap && cb_heap_has_started(heap)
						   ? cb_thread_enter_heap(call, heap)
						   : NULL;
		if (!thread)
			continue;
		cb_thread_start_change(thread);
		sweep_range(&(struct sweep){ thread, address, address + size,
					     .largest = size - !!call->hook->heap });
		cb_thread_leave(thread);
	}
}
