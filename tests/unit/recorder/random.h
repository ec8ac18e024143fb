/* Seeded numbers for the property tests. */
#ifndef CALLBLAME_TEST_RANDOM_H
#define CALLBLAME_TEST_RANDOM_H

#include <stdint.h>

/* A linear congruential generator. `limit` is at most 2^32. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (*seed >> 32) * limit >> 32;
}

#endif
