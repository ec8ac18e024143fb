#include "recorder/lost/lookup.h"

/* Each of these searches back from an address. */
static bool find_small(struct cb_blocks *blocks, uintptr_t address, bool freed,
		       struct cb_marked *found)
{
	uintptr_t granule = address - address % CB_GRANULE_SIZE;
	for (unsigned back = 0; back < 2; back++, granule -= CB_GRANULE_SIZE) {
		struct cb_granule *granules = cb_granules_at(blocks, granule);
		for (struct cb_small_blocks *small =
			     granules ? CB_RELAXED(&granules[CB_GRANULE_INDEX(granule)].small)
				      : NULL;
		     small; small = CB_RELAXED(&small->next)) {
			unsigned last = back ? CB_SLOTS - 1 : CB_SMALL_INDEX(address);
			uint32_t left = freed ? CB_LOW_BITS >> (30 - 2 * last)
					      : cb_slots_in_use(small, last);
			for (unsigned bit; left; left ^= UINT32_C(1) << bit) {
				bit = 31u - __builtin_clz(left);
				*found = cb_small_block(small, granule, bit / 2);
				if (cb_holds(found, address))
					return true;
				if (found->start <= address && !freed)
					break;
			}
		}
	}
	return false;
}

/* Moves *index back to the nearest granule before it in which a block starts. */
static bool step_back(const uint64_t *starts, size_t *index)
{
	while (*index) {
		size_t last = *index - 1;
		uint64_t bits = starts[last / 64] << (63 - last % 64);
		*index = bits ? last - __builtin_clzll(bits) : last - last % 64;
		if (bits)
			return true;
	}
	return false;
}

static bool find_medium(struct cb_blocks *blocks, uintptr_t address, bool freed,
			struct cb_marked *found)
{
	uintptr_t region = address - address % CB_REGION_SIZE;
	for (unsigned back = 0; back < 2; back++, region -= CB_REGION_SIZE) {
		struct cb_granule *granules = cb_granules_at(blocks, region);
		size_t index = back ? CB_GRANULES : CB_GRANULE_INDEX(address) + 1;
		while (granules && step_back(cb_bits_of(granules)->starts[freed], &index) &&
		       (!back || index >= CB_GRANULE_INDEX(address))) {
			*found = cb_medium_block(granules, region + index * CB_GRANULE_SIZE);
			if (cb_holds(found, address))
				return true;
			if (found->start <= address && !freed)
				return false;
		}
	}
	return false;
}

/* The last that starts at or before an address, or NULL. */
static struct cb_huge_block *huge_before(const struct cb_lookup *lookup, uintptr_t address)
{
	size_t low = 0;
	for (size_t high = lookup->huge.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (lookup->huge.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &lookup->huge.items[low - 1] : NULL;
}

static bool find_huge(const struct cb_lookup *lookup, uintptr_t address, struct cb_marked *found)
{
	struct cb_huge_block *huge = huge_before(lookup, address);
	if (huge)
		*found = cb_huge_marked(huge);
	return huge && cb_holds(found, address);
}

bool cb_lookup_is_near(const struct cb_lookup *lookup, uintptr_t address)
{
	if (cb_granules_at(lookup->blocks, address) ||
	    cb_granules_at(lookup->blocks, address - CB_REGION_SIZE))
		return true;
	const struct cb_huge_block *huge = huge_before(lookup, address);
	return huge && address - huge->start <= huge->block.size;
}

CB_APART bool cb_lookup_holder(const struct cb_lookup *lookup, uintptr_t address, bool freed,
			       struct cb_marked *found)
{
	return find_small(lookup->blocks, address, freed, found) ||
	       find_medium(lookup->blocks, address, freed, found) ||
	       find_huge(lookup, address, found);
}

bool cb_lookup_is_start(const struct cb_lookup *lookup, uintptr_t address)
{
	struct cb_cells cells = cb_blocks_find(lookup->blocks, address);
	size_t slot = CB_SMALL_INDEX(address);
	uint64_t cell = cells.granule ? CB_RELAXED(&cells.granule->cell) : 0;
	return (cells.small && (cells.small->tallies[slot] || cells.small->sizes[slot])) ||
	       (cell && cell >> (64 - CB_GRANULE_BITS) == address % CB_GRANULE_SIZE);
}
