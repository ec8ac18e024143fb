#include "recorder/blocks.h"

/* Returns the array that a pointer leads to, adding it if there is none. Of two threads that add
 * it at once, one wastes its copy. */
static void *descend(void *place, struct cb_pool *pool, size_t size)
{
	_Atomic(void *) *pointer = place;
	void *present = CB_ACQUIRE(pointer), *added = present ? NULL : cb_pool_cut(pool, size);
	return added && atomic_compare_exchange_strong(pointer, &present, added) ? added : present;
}

struct cb_blocks *cb_blocks_get(_Atomic(struct cb_blocks *) *place, struct cb_pool *pool)
{
	return descend(place, pool, sizeof(struct cb_blocks));
}

static bool add_residue(struct cb_small_blocks *first, struct cb_pool *pool, uint8_t residue)
{
	struct cb_small_blocks *added = NULL;
	for (struct cb_small_blocks *small = first; small->residue != residue;) {
		struct cb_small_blocks *next = CB_ACQUIRE(&small->next);
		if (!next && !added && !(added = cb_pool_cut(pool, sizeof(*added))))
			return false;
		if (!next)
			added->residue = residue;
		if (!next && atomic_compare_exchange_strong(&small->next, &next, added))
			break;
		small = next;
	}
	return true;
}

CB_APART bool cb_blocks_extend(struct cb_blocks *blocks, struct cb_pool *pool, uintptr_t address,
			       uint64_t size)
{
	_Atomic(struct cb_region *) *middle = descend(&blocks->top[CB_TOP_INDEX(address)], pool,
						      sizeof(*middle) << CB_LEVEL_BITS);
	struct cb_region *regions = middle ? descend(&middle[CB_MIDDLE_INDEX(address)], pool,
						     sizeof(*regions) << CB_LEVEL_BITS)
					   : NULL;
	if (!regions || size >= CB_REGION_SIZE)
		return regions;
	struct cb_granule *granules =
		descend(&regions[CB_REGION_INDEX(address)].granules, pool, CB_GRANULES_SIZE);
	if (!granules || size >= CB_GRANULE_SIZE)
		return granules;
	struct cb_small_blocks *small =
		descend(&granules[CB_GRANULE_INDEX(address)].small, pool, sizeof(*small));
	return small && add_residue(small, pool, address % CB_SMALL_STEP);
}
