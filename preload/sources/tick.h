/* What the tick can tell others. */
#ifndef SELFPROF_SOURCES_TICK_H
#define SELFPROF_SOURCES_TICK_H

#include "capture/thread.h"

/* Whether it can tell system time without interrupting system calls. Otherwise it runs in user mode alone. */
bool tick_is_quiet(void);

/* Under gVisor its signal is sent some time after the tick, wherever the thread is by then. */
bool tick_strays(void);

/* For the calling thread, in the handler of a tick that is yet to be collected. */
bool tick_fell_in_kernel(const struct thread *thread);

#endif
