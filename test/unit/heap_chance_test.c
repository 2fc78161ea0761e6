/* Sampled bytes are unbiased, for any size of block. */
#include "sources/heap_chance.h"
#include "unit.h"
#include <math.h>

/* The same steps as a thread takes, but skipping to each sample. */
static double sampled_total(uint64_t period, uint64_t size, uint64_t blocks, uint64_t *seed)
{
	double total = 0;

	for (uint64_t done = 0;;) {
		done += (chance_interval(period, unit_random(seed)) + size - 1) / size;
		if (done > blocks)
			return total;
		total += chance_weight(period, size, unit_random(seed));
	}
}

static void totals_are_unbiased_from_8_bytes_to_100_megabytes(void **state)
{
	static const uint64_t periods[] = {2, 100, 4096, 512 << 10, 64 << 20};
	const double samples = 40000;
	uint64_t seed = 1;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(periods); i++) {
		for (uint64_t size = 8; size <= 100000000; size = size * 3 + unit_random(&seed) % size) {
			double chance = -expm1(-(double)size / periods[i]);
			uint64_t blocks = samples / chance;
			double ratio = sampled_total(periods[i], size, blocks, &seed) / size / blocks;

			assert_true(fabs(ratio - 1) <= 4 * sqrt((1 - chance) / samples) + 1e-3);
		}
	}
}

static void weights_and_intervals_are_what_floating_point_gives(void **state)
{
	uint64_t seed = 2;

	(void)state;
	for (int i = 0; i < 200000; i++) {
		uint64_t period = 2 + (unit_random(&seed) >> (24 + unit_random(&seed) % 40));
		uint64_t size = 1 + (unit_random(&seed) >> (17 + unit_random(&seed) % 47)),
			 random = unit_random(&seed);
		double weight = size / -expm1(-(double)size / period),
		       interval = -log(random / 0x1p64) * period;

		assert_true(fabs(chance_weight(period, size, unit_random(&seed)) - weight) <=
		            1 + 1e-6 * weight);
		assert_true(fabs(chance_interval(period, random) - interval) <= 1.001 + 1e-6 * period);
	}
}

UNIT_MAIN(cmocka_unit_test(totals_are_unbiased_from_8_bytes_to_100_megabytes),
          cmocka_unit_test(weights_and_intervals_are_what_floating_point_gives))
