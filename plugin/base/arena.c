#include "callblame/arena.h"

#include <sys/mman.h>

#define HUGE_PAGE (2u << 20)
#define SMALLEST_BLOCK 256
#define USUAL_BLOCK (64 << 10)

struct cb_arena_block {
	struct cb_arena_block *previous;
	uint64_t words[];
};

void *cb_arena_take(struct cb_arena *arena, size_t size)
{
	size = roundup(size, sizeof(uint64_t));
	if (size > arena->size - arena->used) {
		size_t room = MAX(size, MIN(2 * arena->size + SMALLEST_BLOCK, USUAL_BLOCK));
		struct cb_arena_block *block = calloc(1, sizeof(*block) + room);
		if (!block)
			return NULL;
		block->previous = arena->block;
		*arena = (struct cb_arena){ block, .size = room };
	}
	arena->used += size;
	return (char *)arena->block->words + arena->used - size;
}

void cb_arena_deinit(struct cb_arena *arena)
{
	for (struct cb_arena_block *block; (block = arena->block); free(block))
		arena->block = block->previous;
}

/* Not calloc(): a fresh page that is read before it is written faults twice, and the second fault
 * interrupts every other core. */
void *cb_new_table(size_t size)
{
	void *table = size < HUGE_PAGE ? malloc(size) : aligned_alloc(HUGE_PAGE, size);
	if (table && size >= HUGE_PAGE)
		madvise(table, size, MADV_HUGEPAGE);
	if (table)
		explicit_bzero(table, size);
	return table;
}
