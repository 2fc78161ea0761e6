/* The event `wall`: accounts for the time that threads spend off the CPU. Signals must be blocked. */
#ifndef SELFPROF_SERVICE_WALL_H
#define SELFPROF_SERVICE_WALL_H

#include "sample/thread.h"

/* Before a thread is registered. */
void wall_begin(struct thread *thread);

/* The service thread's look at every other. */
void wall_look(struct writer *writer);

/* Settles the calling thread's account, as it ends or execs. */
void wall_flush(struct thread *thread);

#endif
