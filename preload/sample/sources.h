/* What signals a thread: a perf event for each sampled event, and a timer on the kernel's tick.
 *
 * The timer yields system time, stands in for a clock event that cannot be opened, and lets a paused thread
 * notice that recording has resumed. Signals must be blocked, and a thread's sources are its own once it
 * runs. */
#ifndef SELFPROF_SAMPLE_SOURCES_H
#define SELFPROF_SAMPLE_SOURCES_H

#include "sample/thread.h"

/* Opens, closes or reopens whatever differs from what the settings now ask. */
void sources_update(struct thread *thread, bool recording, uint64_t now);

/* The timer alone, which may be set from another thread. */
void sources_start_timer(struct thread *thread);

/* Has the next update leave the clock event for the one after, if the timer can stand in until then. */
void sources_defer_clock(struct thread *thread);

/* Closes everything. A signal may still be pending. */
void sources_close(struct thread *thread);

/* The same for a thread that may be in its handler. */
void sources_revoke(struct thread *thread);

/* Takes the tick clocks' present readings as the start. */
void sources_start_clocks(struct thread *thread);

/* The weight that has built up on one event since the last call. `signalled` is whether a perf event sent the
 * signal. */
uint64_t sources_take_overflows(struct thread *thread, int event, bool signalled, uint64_t now);

/* The user and system time that a tick is to be charged with. */
void sources_take_tick(struct thread *thread, uint64_t *user_ns, uint64_t *system_ns);

bool sources_sent_by_timer(const siginfo_t *info);

/* Whether a signal with a perf event's si_code could be from one of this thread's. */
bool sources_had_descriptor(const struct thread *thread, int fd);

/* The errno of the last failure to open the event, for a message. */
int sources_last_error(int event);

#endif
