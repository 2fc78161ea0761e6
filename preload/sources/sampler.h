/* What happens when one of the profiler's signals arrives. */
#ifndef SELFPROF_SOURCES_SAMPLER_H
#define SELFPROF_SOURCES_SAMPLER_H

#include "capture/thread.h"

/* Runs on the thread that was signalled, with all signals blocked. */
void sampler_run(struct thread *thread, const ucontext_t *context, bool on_tick);

#endif
