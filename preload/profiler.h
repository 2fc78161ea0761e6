/* The life of the profiler in one process image. */
#ifndef SELFPROF_PROFILER_H
#define SELFPROF_PROFILER_H

#include <sched.h>
#include <stdbool.h>

#include "sample/config.h"
#include "sample/dump_file.h"

enum profiler_state { PROFILER_UNDECIDED, PROFILER_STARTING, PROFILER_OFF, PROFILER_ON };
extern enum profiler_state profiler_state;

/* Whether there is a dump to write to. The child of vfork sees its parent's answer. */
static inline bool profiler_is_on(void)
{
	return load_acquire(profiler_state) == PROFILER_ON && !load_relaxed(config.halted) &&
	       !load_relaxed(dump.finished);
}

/* Starts if the library is preloaded and has not yet. Another constructor may need this before ours has run.
 */
void profiler_start_if_preloaded(void);

/* Starts on the program's request. Returns 0 or a negative errno. */
int profiler_start(void);

/* Whether a clone with these flags makes a process that can be followed as a fork is. */
static inline bool clone_is_fork(long flags)
{
	return !(flags & (CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_SETTLS));
}

/* In a forked child. After a bare fork libc's locks are in any state, so no thread is started. */
void profiler_after_fork(void);
void profiler_after_bare_fork(void);

/* Brings the dump up to date and marks it as ended by exec; or takes that back. Signals must be blocked. */
void profiler_before_exec(void);
void profiler_after_failed_exec(void);

/* Safe in a signal handler, from which hosts do call exit. */
void profiler_finish(int exit_status);

#endif
