/* What perf events may take of the things that the host needs too, and how fast the kernel lets them sample.
 * Safe in a signal handler. */
#ifndef SELFPROF_SOURCES_PERF_LIMITS_H
#define SELFPROF_SOURCES_PERF_LIMITS_H

#include "common/dump/writer.h"

/* Up to this many mappings, vm.max_map_count is not asked. */
#define MANY_MAPPINGS 512

extern struct perf_limits {
	bool shares_locked_memory; /* an event's mapping counts against io_uring's allowance */
	bool has_liburing;
	uint64_t shortest_clock_period; /* that the kernel does not throttle, as last seen; or 0 */
} perf_limits;

/* Not for a handler. */
void perf_limits_configure(void);

/* Whether there may be one more beside these `mappings`. */
bool perf_limits_allow_mapping(int mappings);
bool perf_limits_allow_locking(int mappings, size_t size);

/* The most samples a second that the kernel never throttles, or 0 if that cannot be learnt now. */
uint64_t perf_limits_safe_rate(void);

/* Whether the kernel throttles a clock with this period. If so, all clocks get a longer one. */
bool perf_limits_throttle(struct writer *writer, uint64_t period);

#endif
