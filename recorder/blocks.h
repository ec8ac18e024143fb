/* The live blocks of a process, in a radix tree by address. It takes no lock and moves no entry.
 *
 * A block's cell follows from its address and its size, and no two live blocks have one cell: a
 * small block has a cell for its very address, and a larger one that of a range no longer than
 * itself, in which no other such block can start. So only the thread that holds a block uses its
 * cell, and the allocator orders the threads that hold it in turn. */
#ifndef CALLBLAME_RECORDER_BLOCKS_H
#define CALLBLAME_RECORDER_BLOCKS_H

#include "recorder/memory.h"

#define CB_GRANULE_BITS 8
#define CB_REGION_BITS 16
#define CB_LEVEL_BITS 10
#define CB_TOP_BITS 12
#define CB_SMALL_STEP 16

#define CB_GRANULE_SIZE (1u << CB_GRANULE_BITS)
#define CB_REGION_SIZE (1u << CB_REGION_BITS)

struct cb_block {
	uint32_t tally; /* its reference, or 0 for no block */
	uint64_t size;
};

/* The blocks of a granule that are smaller than it, and have one address modulo CB_SMALL_STEP. */
struct cb_small_blocks {
	uint32_t tallies[CB_GRANULE_SIZE / CB_SMALL_STEP];
	uint8_t sizes[CB_GRANULE_SIZE / CB_SMALL_STEP];
	_Atomic(struct cb_small_blocks *) next;
	uint8_t residue; /* 0 in the first of a granule */
	uint32_t marks;	 /* two bits a block, for the scan */
};

/* A cell that a neighbour's thread may read, to see that the address is not its own. */
struct cb_granule {
	_Atomic uint64_t cell; /* an offset of 8 bits, a size of 24 and a tally of 32 */
	_Atomic(struct cb_small_blocks *) small;
};

/* A region's granules are followed by four bits for each, for the scan. */
#define CB_GRANULES_SIZE                                                                           \
	(CB_REGION_SIZE / CB_GRANULE_SIZE * (sizeof(struct cb_granule) * 2 + 1) / 2)

struct cb_region {
	_Atomic(struct cb_granule *) granules;
	_Atomic uint64_t cell; /* an offset of 16 bits and a size of 48; 0 for no block */
	uint32_t tally;
	uint32_t unmarked; /* blocks in its granules, for the scan */
};

/* Zero is empty. */
struct cb_blocks {
	_Atomic(_Atomic(struct cb_region *) *) top[1 << CB_TOP_BITS];
};

/* Where the blocks at an address are. Each is NULL while nothing has been put near it. */
struct cb_cells {
	struct cb_region *region;
	struct cb_granule *granule;
	struct cb_small_blocks *small;
};

static inline size_t cb_address_part(uintptr_t address, unsigned low, unsigned bits)
{
	return (uint64_t)address >> low & ((1u << bits) - 1);
}

#define CB_TOP_INDEX(address)                                                                      \
	cb_address_part(address, CB_REGION_BITS + 2 * CB_LEVEL_BITS, CB_TOP_BITS)
#define CB_MIDDLE_INDEX(address)                                                                   \
	cb_address_part(address, CB_REGION_BITS + CB_LEVEL_BITS, CB_LEVEL_BITS)
#define CB_REGION_INDEX(address) cb_address_part(address, CB_REGION_BITS, CB_LEVEL_BITS)
#define CB_GRANULE_INDEX(address) ((address) % CB_REGION_SIZE / CB_GRANULE_SIZE)
#define CB_SMALL_INDEX(address) ((address) % CB_GRANULE_SIZE / CB_SMALL_STEP)

/* The array of regions that a thread used last, which spares it two dependent loads. */
struct cb_last_regions {
	uintptr_t key; /* 1 + the bits of an address above the array's, or 0 */
	struct cb_region *regions;
};

static inline struct cb_cells cb_blocks_find_near(struct cb_blocks *blocks,
						  struct cb_last_regions *last, uintptr_t address)
{
	struct cb_cells cells = { .region = last->regions };
	uintptr_t key = 1 + (address >> (CB_REGION_BITS + CB_LEVEL_BITS));
	if (CB_UNLIKELY(key != last->key)) {
		_Atomic(struct cb_region *) *middle =
			CB_ACQUIRE(&blocks->top[CB_TOP_INDEX(address)]);
		if (!middle || !(cells.region = CB_ACQUIRE(&middle[CB_MIDDLE_INDEX(address)])))
			return (struct cb_cells){ 0 };
		*last = (struct cb_last_regions){ key, cells.region };
	}
	cells.region += CB_REGION_INDEX(address);
	if (CB_UNLIKELY(!(cells.granule = CB_ACQUIRE(&cells.region->granules))))
		return cells;
	cells.granule += CB_GRANULE_INDEX(address);
	cells.small = CB_ACQUIRE(&cells.granule->small);
	if (CB_UNLIKELY(address % CB_SMALL_STEP))
		while (cells.small && cells.small->residue != address % CB_SMALL_STEP)
			cells.small = CB_ACQUIRE(&cells.small->next);
	return cells;
}

static inline struct cb_cells cb_blocks_find(struct cb_blocks *blocks, uintptr_t address)
{
	return cb_blocks_find_near(blocks, &(struct cb_last_regions){ 0 }, address);
}

/* The table that a pointer leads to, which is added if there is none. NULL if there is no room. */
struct cb_blocks *cb_blocks_get(_Atomic(struct cb_blocks *) *place, struct cb_pool *pool);

/* Allocates the tree's levels that a block of this address and size needs. False if there is
 * no room. */
bool cb_blocks_extend(struct cb_blocks *blocks, struct cb_pool *pool, uintptr_t address,
		      uint64_t size);

static inline bool cb_cells_suffice(struct cb_cells cells, uint64_t size)
{
	return CB_LIKELY(cells.small) ||
	       (size >= CB_GRANULE_SIZE &&
		(cells.granule || (size >= CB_REGION_SIZE && cells.region)));
}

static inline struct cb_block cb_granule_block(uint64_t cell)
{
	return (struct cb_block){ (uint32_t)cell,
				  cell << CB_GRANULE_BITS >> (32 + CB_GRANULE_BITS) };
}

static inline struct cb_block cb_region_block(const struct cb_region *region, uint64_t cell)
{
	return (struct cb_block){ cell ? region->tally : 0,
				  cell << CB_REGION_BITS >> CB_REGION_BITS };
}

/* Removes the block that starts at an address, and returns it or no block. A small or medium block
 * leaves its size behind, which tells a scan of free space. */
static inline struct cb_block cb_cells_take(struct cb_cells cells, uintptr_t address)
{
	size_t index = CB_SMALL_INDEX(address);
	if (CB_LIKELY(cells.small) && cells.small->tallies[index]) {
		struct cb_block block = { cells.small->tallies[index], cells.small->sizes[index] };
		cells.small->tallies[index] = 0;
		return block;
	}
	uint64_t cell = CB_LIKELY(cells.granule) ? CB_RELAXED(&cells.granule->cell) : 0;
	if ((uint32_t)cell && cell >> (64 - CB_GRANULE_BITS) == address % CB_GRANULE_SIZE) {
		CB_SET_RELAXED(&cells.granule->cell, cell >> 32 << 32);
		return cb_granule_block(cell);
	}
	cell = CB_LIKELY(cells.region) ? CB_RELAXED(&cells.region->cell) : 0;
	if (CB_LIKELY(!cell || cell >> (64 - CB_REGION_BITS) != address % CB_REGION_SIZE))
		return (struct cb_block){ 0 };
	CB_SET_RELAXED(&cells.region->cell, 0);
	return cb_region_block(cells.region, cell);
}

/* The block that one of this address and size would displace, where the cells suffice for it. */
static inline struct cb_block cb_cells_rival(struct cb_cells cells, uintptr_t address,
					     uint64_t size)
{
	size_t index = CB_SMALL_INDEX(address);
	if (cells.small && cells.small->tallies[index])
		return (struct cb_block){ cells.small->tallies[index], cells.small->sizes[index] };
	bool small = size < CB_GRANULE_SIZE, large = size >= CB_REGION_SIZE;
	uint64_t cell = cells.granule ? CB_RELAXED(&cells.granule->cell) : 0;
	if ((uint32_t)cell &&
	    ((!small && !large) || cell >> (64 - CB_GRANULE_BITS) == address % CB_GRANULE_SIZE))
		return cb_granule_block(cell);
	if (!cells.region)
		return (struct cb_block){ 0 };
	cell = CB_RELAXED(&cells.region->cell);
	bool shares = large || cell >> (64 - CB_REGION_BITS) == address % CB_REGION_SIZE;
	return cb_region_block(cells.region, shares ? cell : 0);
}

/* Adds a block where the cells suffice, and none starts. Returns any block that had its cell: the
 * two overlap, so that one was freed without a hook. */
static inline struct cb_block cb_cells_put(struct cb_cells cells, uintptr_t address,
					   struct cb_block block)
{
	struct cb_block old = { 0 };
	if (CB_LIKELY(block.size < CB_GRANULE_SIZE)) {
		cells.small->sizes[CB_SMALL_INDEX(address)] = (uint8_t)block.size;
		cells.small->tallies[CB_SMALL_INDEX(address)] = block.tally;
	} else if (block.size < CB_REGION_SIZE) {
		old = cb_granule_block(CB_RELAXED(&cells.granule->cell));
		CB_SET_RELAXED(&cells.granule->cell, (uint64_t)address << (64 - CB_GRANULE_BITS) |
							     block.size << 32 | block.tally);
	} else {
		old = cb_region_block(cells.region, CB_RELAXED(&cells.region->cell));
		cells.region->tally = block.tally;
		CB_SET_RELAXED(&cells.region->cell,
			       (uint64_t)address << (64 - CB_REGION_BITS) | block.size);
	}
	return old;
}

#endif
