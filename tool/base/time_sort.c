/* A radix sort: comparison sorts take most of the time at ten million samples. */
#include "base/time_sort.h"
#include "base/containers.h"
#include <stdbool.h>
#include <string.h>

enum { BITS = 11, BUCKETS = 1 << BITS, FEW = 256 };

static uint64_t time_at(const char *array, size_t index, size_t size)
{
	return *(const uint64_t *)(array + index * size);
}

static int compare_times(const void *left, const void *right, void *unused)
{
	(void)unused;
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void sort_by_digit(char *to, const char *from, size_t count, size_t size, unsigned shift)
{
	size_t starts[BUCKETS + 1] = {0};

	for (size_t i = 0; i < count; i++)
		starts[(time_at(from, i, size) >> shift) % BUCKETS + 1]++;
	for (size_t i = 1; i < BUCKETS; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(to + size * starts[(time_at(from, i, size) >> shift) % BUCKETS]++, from + size * i,
		       size);
}

void sort_by_time(void *array, size_t count, size_t size)
{
	g_autofree char *spare = NULL;
	uint64_t all_bits = 0;
	bool sorted = true, in_spare = false;

	for (size_t i = 0; i < count; i++) {
		all_bits |= time_at(array, i, size);
		sorted &= !i || time_at(array, i - 1, size) <= time_at(array, i, size);
	}
	if (sorted)
		return;
	if (count < FEW) {
		g_qsort_with_data(array, (int)count, size, compare_times, NULL);
		return;
	}
	spare = g_malloc_n(count, size);
	for (unsigned shift = 0; shift < 64 && all_bits >> shift; shift += BITS, in_spare = !in_spare)
		sort_by_digit(in_spare ? array : spare, in_spare ? spare : array, count, size, shift);
	if (in_spare)
		memcpy(array, spare, count * size);
}
