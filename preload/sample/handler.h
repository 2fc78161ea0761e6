/* What happens when one of the profiler's signals arrives. */
#ifndef SELFPROF_SAMPLE_HANDLER_H
#define SELFPROF_SAMPLE_HANDLER_H

#include "sample/thread.h"

/* Runs on the thread that was signalled, with all signals blocked. */
void sample_take(struct thread *thread, const ucontext_t *context, bool by_timer);

/* Records the calling thread's name, if it has changed. */
void sample_refresh_name(struct thread *thread, uint64_t now);

#endif
