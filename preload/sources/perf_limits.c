/* Asks the kernel for its limits, each only once it matters. */
#include "sources/perf_limits.h"

#include <sys/resource.h>

#include "capture/events.h"
#include "capture/preamble.h"
#include "common/base/descriptors.h"
#include "common/base/dynamic.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/event/perf.h"

/* The events of a process take at most this part of vm.max_map_count. */
#define MAPPINGS_SHARE 32
/* Below this, as with the 64 KB that was usual before Linux 5.16, one page may be what io_uring lacks. */
#define SCANT_LOCKED_MEMORY (1 << 20)

#define FASTEST_TICK_RATE 1000UL

struct perf_limits perf_limits;

void perf_limits_configure(void)
{
	perf_limits.shares_locked_memory = perf_shares_locked_memory(preamble.system.release);
	perf_limits.has_liburing = perf_limits.shares_locked_memory && dynamic_next("io_uring_queue_init");
}

static bool take_number(const char *line, void *number)
{
	*(uint64_t *)number = text_take_number(&line, 10);
	return true;
}

bool perf_limits_allow_mapping(int mappings)
{
	static int allowed;

	if (mappings < MANY_MAPPINGS)
		return true;
	if (!load_relaxed(allowed)) {
		uint64_t limit = 65530; /* the kernel's default */

		descriptors_read_lines("/proc/sys/vm/max_map_count", take_number, &limit);
		store_relaxed(allowed, (int)(limit / MAPPINGS_SHARE) + 1);
	}
	return mappings < load_relaxed(allowed);
}

/* The limit is read each time, since programs that use io_uring often raise it. Root is exempt from it. */
bool perf_limits_allow_locking(int mappings, size_t size)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	if (!perf_limits.shares_locked_memory || (!mappings && !perf_limits.has_liburing))
		return true;
	sys(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
	if (perf_limits.has_liburing && limit.rlim_cur < SCANT_LOCKED_MEMORY)
		limit.rlim_cur = 0;
	return (mappings + 1) * size <= limit.rlim_cur / PERF_LOCKED_SHARE || sys(geteuid) == 0;
}

/* The kernel divides its limit among the ticks, and stops an event at the sample that fills a tick's share.
 * So the rate stays two samples a tick below it. */
uint64_t perf_limits_safe_rate(void)
{
	uint64_t limit = 0;

	if (!descriptors_try_visit())
		return 0;
	descriptors_read_lines("/proc/sys/kernel/perf_event_max_sample_rate", take_number, &limit);
	descriptors_leave();
	/* However low the limit, each tick has a share. No kernel has fewer than 100 a second. */
	return limit ? most(most(limit, 100) / 2, excess(limit, 2 * FASTEST_TICK_RATE)) : 0;
}

bool perf_limits_throttle(struct writer *writer, uint64_t period)
{
	uint64_t rate = perf_limits_safe_rate(), shortest = rate ? settings_clock_period(rate) : 0;

	if (period >= shortest)
		return false;
	store_relaxed(perf_limits.shortest_clock_period, shortest);
	note(writer,
	     "The kernel throttles fast sampling, so the rate was lowered to %lu Hz; the weights allow for it. Raise kernel.perf_event_max_sample_rate.",
	     rate);
	return true;
}
