/* Divides each instant of a run among the threads that ran then. */
#ifndef SELFPROF_TOOL_ELAPSED_H
#define SELFPROF_TOOL_ELAPSED_H

#include "profile/profile.h"

/* A time in which no thread ran. */
struct lull {
	uint64_t from_ns, until_ns;
	uint32_t thread; /* the next to run, or else the last */
};

struct timeshare {
	struct parallelism figures;
	GArray *samples; /* of CPU time, each a struct profile_sample whose weight is its share of elapsed
	                    time */
	GArray *lulls;   /* in order of time */
};

/* The profile must have a thread. */
struct timeshare timeshare_new(const struct profile *profile);
void timeshare_clear(struct timeshare *timeshare);

#endif
