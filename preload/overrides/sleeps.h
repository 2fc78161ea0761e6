/* The time limit of a call that may have to be made again. */
#ifndef SELFPROF_OVERRIDES_SLEEPS_H
#define SELFPROF_OVERRIDES_SLEEPS_H

#include "signals/sharing.h"

/* Reads the clock only where it could be needed. */
static inline uint64_t sleep_start_time(bool has_limit)
{
	return has_limit && thread_signals.sampled_with && !load_relaxed(profiler.halted) ? clock_now() : 0;
}

/* NULL if `limit` is, and otherwise `left`. */
const struct timespec *sleep_time_left(uint64_t start_ns, const struct timespec *limit,
                                       struct timespec *left);

/* libc's sigtimedwait, which no tick cuts short. */
int sleep_until_signal(const sigset_t *set, siginfo_t *info, const struct timespec *limit);

#endif
