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
			for (unsigned slot = back ? CB_SLOTS : CB_SMALL_INDEX(address) + 1;
			     slot--;) {
				if (!small->tallies[slot] && !freed)
					continue;
				*found = cb_small_block(small, granule, slot);
				if (cb_holds(found, address))
					return true;
				if (found->start <= address && !freed)
					break;
			}
		}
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
		for (size_t last = back ? CB_GRANULE_INDEX(address) : 0;
		     granules && index-- > last;) {
			uint64_t cell = CB_RELAXED(&granules[index].cell);
			if (freed ? !cell : !cb_granule_block(cell).tally)
				continue;
			*found = cb_medium_block(granules, region + index * CB_GRANULE_SIZE);
			if (cb_holds(found, address))
				return true;
			if (found->start <= address && !freed)
				return false;
		}
	}
	return false;
}

static bool find_huge(const struct cb_lookup *lookup, uintptr_t address, struct cb_marked *found)
{
	size_t low = 0;
	for (size_t high = lookup->huge.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (lookup->huge.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		*found = cb_huge_marked(&lookup->huge.items[low - 1]);
	return low && cb_holds(found, address);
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
