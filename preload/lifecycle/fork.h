/* The start of the profiler in a forked child. */
#ifndef SELFPROF_LIFECYCLE_FORK_H
#define SELFPROF_LIFECYCLE_FORK_H

#include <sched.h>
#include <stdbool.h>

/* Whether a clone with these flags makes a process that can be followed as a fork is. */
static inline bool clone_is_fork(long flags)
{
	return !(flags & (CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_SETTLS));
}

/* Has fork start the child's profile, ahead of the handlers that are registered from now on. */
void profiler_watch_for_forks(void);

/* Puts that after the handlers so far. To start a thread in the child takes the host's allocator, which is
 * locked until its own handler has run. */
void profiler_follow_forks_last(void);

/* After a bare fork libc's locks are in any state, so no thread is started. */
void profiler_after_bare_fork(void);

#endif
