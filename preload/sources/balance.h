/* Keeps the sum of a thread's clock samples to its exact CPU clock. User time comes from a perf event and
 * system time from the tick, and left alone the two overlap: the event's period runs on while the kernel
 * delivers a sample, and a tick there counts that time again. Safe in a signal handler. */
#ifndef SELFPROF_SOURCES_BALANCE_H
#define SELFPROF_SOURCES_BALANCE_H

#include "capture/thread.h"

/* The weight for an overflow of the clock event, which may be 0. */
uint64_t balance_repay(struct thread *thread, uint64_t weight);

static inline uint64_t balance_overflow(struct thread *thread, uint64_t weight)
{
	if (unlikely(thread->balance.debt_ns))
		weight = balance_repay(thread, weight);
	thread->balance.charged_ns += weight;
	return weight;
}

/* The weight for a tick that stands for this much system time, before it is thinned out. */
uint64_t balance_system_time(struct thread *thread, uint64_t weight, uint64_t now);

/* At the end of each tick while the thread has a clock event. `whole` says that all of its time is sampled.
 */
void balance_tick(struct thread *thread, bool whole);

/* Some time has rightly gone unsampled, so the account starts afresh. */
static inline void balance_break(struct thread *thread)
{
	thread->balance.is_open = false;
	thread->balance.drift_ns = 0;
}

#endif
