/* Undoes what a tick does to a system call that something else has interrupted.
 *
 * The tick's signal is raised on the way out of the kernel, and is delivered before any of the host's. So it
 * is our handler that decides the fate of the call, in two wrong ways:
 *
 * - A call that SA_RESTART applies to is restarted, though the host's handler was to make it fail.
 * - A sleep fails with EINTR, though no handler of the host's runs and it was to go on: after a stop, say.
 * And the mask that sigsuspend or pselect had put in force is taken back before the host's signal is
 * delivered.
 *
 * The handler mends the first. For the second the kernel has forgotten the call by then, so the handler only
 * tells the override that made it, which calls again. That also covers an overflow that comes just as a sleep
 * begins or resumes. */
#ifndef SELFPROF_SIGNALS_INTERRUPTIONS_H
#define SELFPROF_SIGNALS_INTERRUPTIONS_H

#include "signals/sharing.h"

/* In the handler, `first` before the sample. If that returns true, then again after it, for a
 * signal that came meanwhile. */
bool interruptions_mend(const struct thread *thread, ucontext_t *context, bool on_tick, bool first);

/* For a signal that another thread has sent on: this one may have woken for it, found nothing, and be about
 * to make its call again. */
void interruptions_end_rewound(int signal, ucontext_t *context);

/* For a signal that ran no handler of the host's here: a sleep that it has ended is made again. */
void interruptions_excuse(ucontext_t *context);

/* Whether the calling thread has a signal pending that a handler awaits, and that is not in `blocked`. */
bool interruptions_are_due(signal_mask blocked);

#endif
