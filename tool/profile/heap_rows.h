/* The heap by the function that is to answer for each block. */
#ifndef SELFPROF_TOOL_HEAP_ROWS_H
#define SELFPROF_TOOL_HEAP_ROWS_H

#include "profile/heap_levels.h"

enum heap_trend {
	TREND_UNCLEAR, /* too few samples, or no shape that has a name */
	TREND_GROWING, /* steadily, from `since_ns` on */
	TREND_FLAT,    /* it has hardly grown after `since_ns` */
	TREND_LATE,    /* it came in a step near the end, by `since_ns` */
};

struct heap_row {
	uint32_t function;
	struct heap_amount amount;
	/* Where most of its bytes come from: the line, or 0; and the function called, or PROFILE_NONE. */
	const char *file;
	uint32_t line, callee;
	/* For heap_live alone. */
	enum heap_trend trend;
	uint64_t since_ns;
	double bytes_per_second;
};

/* An array of struct heap_row, by falling bytes. With `innermost`, a block is its last frame's. Otherwise it
 * is that of the user's innermost function, or failing that of any, that is more than a wrapper of malloc. */
GArray *heap_rows_new(const struct profile *profile, const struct measure *measure, bool innermost);

#endif
