/* The real handler of the profiler's two signals. */
#ifndef SELFPROF_SIGNALS_HANDLER_H
#define SELFPROF_SIGNALS_HANDLER_H

#include "signals/sharing.h"

/* For a thread that has no record, and was signalled all the same: finds the one made for it, or gives NULL.
 */
typedef struct thread *claim_function(ucontext_t *context);

/* Installs the handler. Signals must be blocked. */
void signals_start(claim_function *claim, bool debugged);

#endif
