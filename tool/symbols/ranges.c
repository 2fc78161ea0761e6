/* A table of address ranges, which may nest and overlap. */
#include "symbols/ranges.h"

#include <string.h>

/* Keeps a search quick when one absurd range spans a whole table. */
#define MAX_OVERLAP 100000
#define FEW_RANGES 64

GArray *ranges_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct range));
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint32_t rank, uint32_t value)
{
	struct range range = {.start = start, .end = end, .rank = rank, .value = value};

	if (end >= start)
		g_array_append_val(ranges, range);
}

static int by_start(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

/* A byte at a time, and only the bytes that differ. A program waits at its exit for whole symbol tables
 * to be sorted, and comparing takes several times as long. */
static void radix_sort(GArray *ranges)
{
	struct range *home = (struct range *)ranges->data, *spare = g_new(struct range, ranges->len);
	struct range *from = home, *to = spare;
	uint64_t differing = 0;

	for (size_t i = 0; i < ranges->len; i++)
		differing |= home[i].start ^ home[0].start;
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += 8) {
		size_t places[257] = {0};
		struct range *sorted = to;

		for (size_t i = 0; i < ranges->len; i++)
			places[(uint8_t)(from[i].start >> shift) + 1]++;
		for (size_t byte = 1; byte < 256; byte++)
			places[byte] += places[byte - 1];
		for (size_t i = 0; i < ranges->len; i++)
			to[places[(uint8_t)(from[i].start >> shift)]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != home)
		memcpy(home, from, ranges->len * sizeof(*home));
	g_free(spare);
}

void ranges_sort(GArray *ranges)
{
	uint64_t reach = 0;

	if (ranges->len < FEW_RANGES)
		g_array_sort(ranges, by_start);
	else
		radix_sort(ranges);
	for (size_t i = 0; i < ranges->len; i++) {
		struct range *range = &g_array_index(ranges, struct range, i);

		reach = MAX(reach, range->end);
		range->reach = reach;
	}
}

size_t ranges_upto(const GArray *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges_at(ranges, middle)->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *ranges_find(const GArray *ranges, uint64_t address)
{
	size_t next = ranges_upto(ranges, address);
	size_t stop = next > MAX_OVERLAP ? next - MAX_OVERLAP : 0;
	const struct range *best = NULL;

	while (next > stop) {
		const struct range *range = ranges_at(ranges, --next);

		if (range->reach <= address)
			break;
		if (range->end > address && (!best || range->rank > best->rank))
			best = range;
	}
	return best;
}

GPtrArray *ranges_find_all(const GArray *ranges, uint64_t address)
{
	size_t next = ranges_upto(ranges, address);
	size_t stop = next > MAX_OVERLAP ? next - MAX_OVERLAP : 0;
	GPtrArray *found = g_ptr_array_new();

	for (; next > stop && ranges_at(ranges, next - 1)->reach > address; next--)
		if (ranges_at(ranges, next - 1)->end > address)
			g_ptr_array_add(found, (void *)ranges_at(ranges, next - 1));
	return found;
}
