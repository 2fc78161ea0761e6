/* What the sampler is to do. Filled in before the first thread is sampled. */
#ifndef SELFPROF_SAMPLE_CONFIG_H
#define SELFPROF_SAMPLE_CONFIG_H

#include <linux/perf_event.h>

#include "settings/settings.h"

#define MOST_EVENTS 8
#define SHORTEST_CLOCK_PERIOD (SECOND / HIGHEST_FREQUENCY)
#define SANDBOX_FORBIDS_PERF "a seccomp filter ends any process that calls perf_event_open; allow that call"

struct sampled_event {
	char name[128];
	struct perf_event_attr attr;
	uint64_t period; /* may change at any time; a frequency where attr.freq is set */
	uint8_t index;   /* in the dump */
	bool refused;    /* by the kernel, for good */
};

extern struct config {
	struct settings settings;
	struct sampled_event events[MOST_EVENTS];
	int event_count;
	int clock;      /* the one of `events` that also gets the samples taken on ticks, or -1 */
	int wall_index; /* in the dump, or -1 */
	bool rings;     /* a signal does not say enough, and overflows are counted in a ring */
	/* Timers can tell system time without interrupting system calls. Otherwise they run in user mode
	 * alone. */
	bool quiet_timers;
	uint64_t chosen_frequency; /* by the program, which may not have started the profiler yet */
	bool user_time_only;       /* the clock event was given with :u */
	bool tick_clocks;          /* the kernel has them; an emulator may not */
	bool perf_forbidden;       /* a seccomp filter would punish perf_event_open */
	bool halted;               /* one would punish anything: no more system calls */
} config;

static inline bool config_lacks(enum facility facility)
{
	return config.settings.without >> facility & 1;
}

/* A little off the round number, so that periodic work cannot stay in step with the samples. */
static inline uint64_t config_clock_period(uint64_t frequency)
{
	return 1007300000 / frequency;
}

#endif
