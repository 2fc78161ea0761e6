/* Overflows by perf's sigtrap, which the kernel delivers without interrupting itself a second time.
 *
 * SIGTRAP is then the library's signal, and is shared like any other. A thread that has had to leave it to
 * the host goes on with an ordinary signal. */
#ifndef SELFPROF_PRELOAD_SOURCES_SIGTRAP_H
#define SELFPROF_PRELOAD_SOURCES_SIGTRAP_H

#include <linux/perf_event.h>

#include "capture/thread.h"
#include "common/base/log.h"

#define SIGTRAP_FROM_PERF 6 /* TRAP_PERF, which an older libc lacks */

/* Before the events are planned. Makes SIGIO the signal where SIGTRAP would be unsafe, and says why. */
void sigtrap_review(bool debugged, enum log_level level);

bool sigtrap_suits(const struct perf_event_attr *attr);

/* Makes the event send SIGTRAP to the thread by itself. False if it must be routed as a descriptor is. */
bool sigtrap_arm(struct thread *thread, struct perf_event_attr *attr);

bool sigtrap_sent(const siginfo_t *info);

#endif
