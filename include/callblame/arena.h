/* Memory for small objects that all last until their owner ends, and for large tables. */
#ifndef CALLBLAME_ARENA_H
#define CALLBLAME_ARENA_H

#include "callblame/util.h"

/* Zero is empty. */
struct cb_arena {
	struct cb_arena_block *block;
	size_t used, size; /* of that block */
};

/* Returns zeroed bytes, aligned for pointers and 64-bit numbers, or NULL if there is no memory. */
void *cb_arena_take(struct cb_arena *arena, size_t size);

void cb_arena_deinit(struct cb_arena *arena);

/* Returns zeroed memory for a hash table, to be passed to free(), or NULL. `size` is a power of 2.
 * A large table is aligned and gets huge pages, so that a look-up does not miss in the TLB too. */
void *cb_new_table(size_t size);

#endif
