/* A counter's readings, added up over all processes. */
#ifndef SELFPROF_TOOL_COUNTER_TOTALS_H
#define SELFPROF_TOOL_COUNTER_TOTALS_H

#include "profile/profile.h"

struct counter_total {
	uint64_t value; /* scaled */
	uint64_t enabled_ns, running_ns;
	uint64_t unseen_ns; /* enabled, in readings with no running time at all */
	uint64_t readings;
};

/* One for each counter, to be freed. */
struct counter_total *counter_totals_new(const struct profile *profile);

/* Whether the counter shared the hardware with others, so that its value is an estimate. */
static inline bool counter_is_scaled(const struct counter_total *total)
{
	return total->running_ns < total->enabled_ns;
}

#endif
