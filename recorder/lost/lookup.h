/* Finds the block that holds an address, and its mark, in the table of blocks. */
#ifndef CALLBLAME_RECORDER_LOST_LOOKUP_H
#define CALLBLAME_RECORDER_LOST_LOOKUP_H

#include "recorder/blocks.h"
#include "recorder/lost/pages.h"

#define CB_SLOTS (CB_GRANULE_SIZE / CB_SMALL_STEP)
#define CB_GRANULES (CB_REGION_SIZE / CB_GRANULE_SIZE)
#define CB_LOW_BITS UINT32_C(0x55555555)
#define CB_INLINE inline __attribute__((always_inline))

/* Two bits for each block. A head is a lost block that no other lost block leads to. */
enum cb_block_mark { CB_UNMARKED, CB_MARKED, CB_HEAD, CB_VACANT };

struct cb_marked {
	uintptr_t start;
	struct cb_block block;
	uint32_t *marks;
	unsigned shift;
	bool is_huge;
};

struct cb_huge_block {
	uintptr_t start;
	struct cb_block block;
	uint32_t marks;
};

/* What follows a region's granules. It is about their own cells, which hold medium blocks. */
struct cb_granule_bits {
	uint32_t marks[CB_GRANULES / 16];
	uint64_t starts[2][CB_GRANULES / 64]; /* of live blocks, and of freed ones too */
};

_Static_assert(CB_GRANULES * sizeof(struct cb_granule) + sizeof(struct cb_granule_bits) ==
		       CB_GRANULES_SIZE,
	       "the table of blocks has room for them");

static inline struct cb_granule_bits *cb_bits_of(struct cb_granule *granules)
{
	return (struct cb_granule_bits *)(granules + CB_GRANULES);
}

struct cb_lookup {
	struct cb_blocks *blocks;
	CB_SCRATCH(struct cb_huge_block) huge; /* by address */
};

static CB_INLINE enum cb_block_mark cb_mark_of(const struct cb_marked *found)
{
	return *found->marks >> found->shift & 3;
}

static CB_INLINE void cb_set_mark(const struct cb_marked *found, enum cb_block_mark mark)
{
	*found->marks ^= (uint32_t)(cb_mark_of(found) ^ mark) << found->shift;
}

static CB_INLINE struct cb_marked cb_small_block(struct cb_small_blocks *small, uintptr_t granule,
						 unsigned slot)
{
	return (struct cb_marked){ granule + (uintptr_t)slot * CB_SMALL_STEP + small->residue,
				   { small->tallies[slot], small->sizes[slot] },
				   &small->marks,
				   2 * slot,
				   false };
}

static CB_INLINE struct cb_marked cb_medium_block(struct cb_granule *granules, uintptr_t granule)
{
	unsigned index = CB_GRANULE_INDEX(granule);
	uint64_t cell = CB_RELAXED(&granules[index].cell);
	return (struct cb_marked){ granule + (cell >> (64 - CB_GRANULE_BITS)),
				   cb_granule_block(cell), &cb_bits_of(granules)->marks[index / 16],
				   index % 16 * 2, false };
}

/* The low bit of each slot's mark is set if it has a block, up to and including `last`. */
static CB_INLINE uint32_t cb_slots_in_use(const struct cb_small_blocks *small, unsigned last)
{
	return ~(small->marks & small->marks >> 1) & CB_LOW_BITS >> (30 - 2 * last);
}

static inline struct cb_marked cb_huge_marked(struct cb_huge_block *huge)
{
	return (struct cb_marked){ huge->start, huge->block, &huge->marks, 0, true };
}

static CB_INLINE struct cb_region *cb_region_at(struct cb_blocks *blocks, uintptr_t address)
{
	_Atomic(struct cb_region *) *middle = CB_RELAXED(&blocks->top[CB_TOP_INDEX(address)]);
	struct cb_region *regions = middle ? CB_RELAXED(&middle[CB_MIDDLE_INDEX(address)]) : NULL;
	return regions ? &regions[CB_REGION_INDEX(address)] : NULL;
}

static CB_INLINE struct cb_granule *cb_granules_at(struct cb_blocks *blocks, uintptr_t address)
{
	struct cb_region *region = cb_region_at(blocks, address);
	return region ? CB_RELAXED(&region->granules) : NULL;
}

static CB_INLINE bool cb_holds(const struct cb_marked *found, uintptr_t address)
{
	return address - found->start < found->block.size;
}

/* A freed block leaves its size in the table, and with `freed` it counts too. */
bool cb_lookup_holder(const struct cb_lookup *lookup, uintptr_t address, bool freed,
		      struct cb_marked *found);

/* False only if no block holds the address or ends at it. */
bool cb_lookup_is_near(const struct cb_lookup *lookup, uintptr_t address);

/* Whether a block starts at an address, or a freed one did. */
bool cb_lookup_is_start(const struct cb_lookup *lookup, uintptr_t address);

#endif
