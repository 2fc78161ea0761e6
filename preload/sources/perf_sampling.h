/* What the two halves of the perf source share: perf_plan.c chooses, and perf_sampling.c runs on each thread.
 */
#ifndef SELFPROF_SOURCES_PERF_SAMPLING_H
#define SELFPROF_SOURCES_PERF_SAMPLING_H

#include <linux/perf_event.h>

#include "sources/source.h"

/* An event has one of these for each kind of core. */
#define MOST_PLANNED (2 * MOST_EVENTS)

struct planned_event {
	struct perf_event_attr attr;
	int index;        /* in the table of events */
	bool refused;     /* by the kernel, for good */
	bool is_hardware; /* and has a fixed period, which may prove too short */
	const char *pmu;  /* where the event is one of several, each for a kind of core; or NULL */
	int last_error;   /* the errno of the last failure to open it, for a message */
};

extern struct perf_plan {
	int count;
	bool rings; /* a signal does not say enough, and overflows are counted in a ring */
	struct planned_event events[MOST_PLANNED];
} perf_plan;

/* Words for an errno that says what a thread's event was short of, or NULL. */
const char *perf_shortage(int error);

void perf_configure(void);
void perf_after_fork(void);
void perf_thread_begin(struct thread *thread, bool is_new);
void perf_thread_end(struct thread *thread, uint64_t cpu_ns);
void perf_revoke(struct thread *thread);

/* The host has run out of locked memory. Ends each thread's clock event for good, and returns whether that
 * freed any. Signals must be blocked. */
bool perf_yield_locked_memory(void);

#endif
