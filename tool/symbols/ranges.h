/* A table of address ranges, which may nest and overlap: fill it, sort it once, then search it. */
#ifndef SELFPROF_SYMBOLS_RANGES_H
#define SELFPROF_SYMBOLS_RANGES_H

#include <glib.h>
#include <stdint.h>

struct range {
	uint64_t start, end;
	uint64_t reach; /* the greatest end up to and including this range */
	uint32_t rank;
	uint32_t value;
};

GArray *ranges_new(void);
void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint32_t rank, uint32_t value);
/* By start, then in the order added. */
void ranges_sort(GArray *ranges);

/* How many ranges start at or before `address`. */
size_t ranges_upto(const GArray *ranges, uint64_t address);

/* Of the ranges that hold `address`, the one of highest rank, then the last to start; or NULL. */
const struct range *ranges_find(const GArray *ranges, uint64_t address);

/* All the ranges that hold `address`, in no particular order. */
GPtrArray *ranges_find_all(const GArray *ranges, uint64_t address);

static inline const struct range *ranges_at(const GArray *ranges, size_t index)
{
	return &g_array_index(ranges, struct range, index);
}

#endif
