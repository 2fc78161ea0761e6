/* Takes each of the host's threads on at its start, and lets it go at its end. */
#ifndef SELFPROF_LIFECYCLE_THREADS_H
#define SELFPROF_LIFECYCLE_THREADS_H

#include <pthread.h>

#include "capture/thread.h"

/* These need signals blocked; `mask` is the one that will be restored. */

/* Takes on the calling thread, the first of an image. Its records wait for image_begin. */
void threads_start(signal_mask *mask);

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

/* Makes a record for a thread that is about to be created, or gives NULL if it is not to be sampled. It goes
 * to the new thread's threads_enter, which returns what that is to run; or else back to threads_discard. */
struct thread *threads_prepare(void *run, void *argument, const pthread_attr_t *attributes);
struct thread_task threads_enter(struct thread *thread);
void threads_discard(struct thread *thread);

/* The host has named a thread, which need not be the caller and may never run again. */
void threads_renamed(pthread_t handle, const char *name);

/* The host has disabled every event that the calling thread opened, and did not mean ours. */
void threads_renew_events(void);

/* Lets the calling thread go, as it ends. */
void threads_leave(void);

#endif
