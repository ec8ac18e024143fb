/* A container grows by allocating a block about twice as large, and then freeing the old one, which
 * came from the same context. A queue of mixed sizes does that too, but shrinks as often. */
#ifndef CALLBLAME_REGROWTH_H
#define CALLBLAME_REGROWTH_H

#include <stdbool.h>
#include <stdint.h>

/* For a context's first free after it allocated `size` bytes. *shrunk starts at 0, and counts the
 * replacements by a smaller block, each of which cancels a regrowth. */
static inline bool cb_is_regrowth(uint64_t old_size, uint64_t size, uint8_t *shrunk)
{
	bool grows = size - old_size * 3 / 2 < old_size; /* from 1.5 to 2.5 times as large */
	bool shrinks = size * 3 / 2 < old_size, owes = *shrunk;
	*shrunk = (uint8_t)(*shrunk + (shrinks && *shrunk < UINT8_MAX) - (grows && owes));
	return grows && !owes;
}

#endif
