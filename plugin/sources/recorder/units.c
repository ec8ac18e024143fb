#include "sources/recorder/units.h"

#include <sys/param.h>

/* The bits of one word that stand for the units from `first` up to `end`. */
static uint64_t mask_in(uint64_t word, uint64_t first, uint64_t end)
{
	uint64_t low = MAX(first, 64 * word) % 64, high = MIN(end - 64 * word, 64);
	return UINT64_MAX << low & UINT64_MAX >> (64 - high);
}

static void clear(const struct cb_units *units, uint64_t first, uint64_t end)
{
	for (uint64_t word = first / 64; first < end && 64 * word < end; word++)
		atomic_fetch_and(&units->taken[word], ~mask_in(word, first, end));
}

bool cb_units_take_at(const struct cb_units *units, uint64_t offset, uint64_t size)
{
	uint64_t first = offset / units->unit, end = first + howmany(size, units->unit);
	if (offset % units->unit || end <= first || end > 64 * units->words)
		return false;
	for (uint64_t word = first / 64; 64 * word < end; word++) {
		uint64_t mask = mask_in(word, first, end), bits = units->taken[word];
		while (!(bits & mask) &&
		       !atomic_compare_exchange_weak(&units->taken[word], &bits, bits | mask))
			;
		if (bits & mask) {
			clear(units, first, 64 * word);
			return false;
		}
	}
	return true;
}

uint64_t cb_units_take(const struct cb_units *units, uint64_t size)
{
	uint64_t step = 1;
	while (step * units->unit < size)
		step *= 2;
	for (uint64_t first = 0; first < 64 * units->words; first += step) {
		if (step < 64 && units->taken[first / 64] == UINT64_MAX)
			first |= 64 - step;
		else if (cb_units_take_at(units, first * units->unit, size))
			return first * units->unit;
	}
	return 0;
}

void cb_units_give(const struct cb_units *units, uint64_t offset, uint64_t size)
{
	clear(units, offset / units->unit, howmany(offset + size, units->unit));
}
