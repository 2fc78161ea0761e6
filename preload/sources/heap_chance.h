/* The arithmetic of sampling bytes. It is all in integers, since floating point would raise flags in the
 * host's environment, or trap. */
#ifndef SELFPROF_SOURCES_HEAP_CHANCE_H
#define SELFPROF_SOURCES_HEAP_CHANCE_H

#include "common/base/util.h"

/* Fractions have 32 bits after the point. */
#define CHANCE_ONE (1ULL << 32)
#define CHANCE_LN_2 2977044472ULL

static inline uint64_t chance_times(uint64_t a, uint64_t fraction)
{
	return (unsigned __int128)a * fraction >> 32;
}

/* The bytes up to and including the next that is sampled: exponential with this mean, rounded up. So a block
 * of s bytes is sampled with the chance 1 - exp(-s / period), whatever came before it. */
static inline uint64_t chance_interval(uint64_t period, uint64_t random)
{
	int zeros = __builtin_clzll(random |= 1);
	uint64_t mantissa = random << zeros >> 31, logarithm = (zeros + 1) * CHANCE_ONE;

	/* Each squaring gives one more bit of the logarithm. */
	for (uint64_t bit = CHANCE_ONE / 2; bit; bit /= 2) {
		mantissa = chance_times(mantissa, mantissa);
		logarithm -= mantissa >> 33 ? bit : 0;
		mantissa >>= mantissa >> 33;
	}
	return chance_times(period, chance_times(logarithm, CHANCE_LN_2)) + 1;
}

/* (1 - exp(-x)) / x, for x up to 1. */
static inline uint64_t chance_per_period(uint64_t x)
{
	uint64_t sum = CHANCE_ONE;

	for (unsigned term = 13; term > 1; term--)
		sum = CHANCE_ONE - chance_times(sum, x) / term;
	return sum;
}

/* The bytes that a sampled block stands for: its size over its chance. A remainder is rounded at random. */
static inline uint64_t chance_weight(uint64_t period, uint64_t size, uint64_t random)
{
	const unsigned halvings = 5;

	if (size >> halvings >= period)
		return size;

	uint64_t x = ((unsigned __int128)size << 32) / period, above = period, below;
	if (x <= CHANCE_ONE) {
		below = chance_per_period(x);
	} else {
		uint64_t missed = CHANCE_ONE - chance_times(chance_per_period(x >> halvings), x >> halvings);

		for (unsigned i = 0; i < halvings; i++)
			missed = chance_times(missed, missed);
		above = size;
		below = CHANCE_ONE - missed;
	}
	return (((unsigned __int128)above << 32) + random % below) / below;
}

#endif
