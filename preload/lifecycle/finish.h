/* The end of a process image, by exit or exec. */
#ifndef SELFPROF_LIFECYCLE_FINISH_H
#define SELFPROF_LIFECYCLE_FINISH_H

/* Brings the dump up to date and marks it as ended by exec; or takes that back. Signals must be blocked. */
void profiler_before_exec(void);
void profiler_after_failed_exec(void);

/* Has exit and quick_exit call profiler_finish, after the handlers that are registered from now on. */
void profiler_watch_for_exit(void);

/* Safe in a signal handler, from which hosts do call exit. */
void profiler_finish(int exit_status);

#endif
