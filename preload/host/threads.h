/* Takes each of the host's threads on at its start, and lets it go at its end. */
#ifndef SELFPROF_HOST_THREADS_H
#define SELFPROF_HOST_THREADS_H

#include "sample/thread.h"

/* These need signals blocked; `mask` is the one that will be restored. */

/* Takes on the calling thread, the first of an image. Its records wait for threads_announce_first. */
void threads_start(signal_mask *mask);
void threads_announce_first(void);

/* The same in a forked child, which is `followed` or only to be left in peace. */
void threads_restart(bool followed, signal_mask *mask);

/* Around an exec, and at exit. */
void threads_suspend(void);
void threads_resume(void);
void threads_end_last(void);

/* In the handler, on a thread that was running before the profiler: takes up the record made for it. */
struct thread *threads_claim(ucontext_t *context);

/* Enters a thread in the registry. `is_new` says that its clocks start at zero. */
bool threads_list(struct thread *thread, pid_t tid, bool is_new);

/* Steps out of the way of a seccomp filter: ends every thread's sources, and gives the caller its own stack
 * back. */
void threads_halt(void);

/* These do not. */

/* The calling thread has set its name. */
void threads_renamed(const char *name);

/* The host has disabled every event that the calling thread opened, and did not mean ours. */
void threads_renew_events(void);

/* Takes on the calling thread, which libc started for itself. */
void threads_enter(void);

/* Lets the calling thread go, as it ends. */
void threads_leave(void);

/* Reaches the threads that were running before the program asked for a profile. */
void threads_adopt_others(void);

#endif
