/* The arithmetic of sampling, in fixed point, since the recorder has no floating point. */
#ifndef CALLBLAME_SAMPLE_WEIGHT_H
#define CALLBLAME_SAMPLE_WEIGHT_H

#include <stdint.h>

#define CB_LONGEST_PERIOD (UINT64_C(1) << 30)
/* Weights have this many bits after the point. */
#define CB_WEIGHT_BITS 16

/* How many blocks a sampled one stands for: 1 / (1 - exp(-x)), where x is (size + 1) / period.
 * The 1 gives an empty block a chance. */
static inline uint64_t cb_sample_weight(uint64_t size, uint64_t period)
{
	const uint64_t one = UINT64_C(1) << 28;
	if (size >= 16 * period)
		return 1 << CB_WEIGHT_BITS;
	uint64_t x = (size + 1) * one / period, square = x < one ? x * x / one : 0;
	if (x < one) {
		/* The series of x / (1 - exp(-x)). */
		uint64_t factor = one + x / 2 + square / 12 - square * square / one / 720;
		return (period * factor / (size + 1)) >> (28 - CB_WEIGHT_BITS);
	}
	/* exp(-x) is exp(-x / 256), squared eight times. */
	uint64_t y = x / 256, power = one - y + y * y / one / 2;
	for (int i = 0; i < 8; i++)
		power = power * power / one;
	return (one << CB_WEIGHT_BITS) / (one - power);
}

/* How many bytes it stands for. */
static inline uint64_t cb_sample_bytes(uint64_t size, uint64_t period)
{
	return (uint64_t)((unsigned __int128)size * cb_sample_weight(size, period) >>
			  CB_WEIGHT_BITS);
}

#endif
