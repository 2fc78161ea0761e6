/* Which signal each thread is sampled with, and its move off one that the host needs. sharing.h explains. */
#ifndef SELFPROF_SIGNALS_MIGRATION_H
#define SELFPROF_SIGNALS_MIGRATION_H

#include "signals/sharing.h"

/* With signals blocked; `mask` is the one that will be restored, and is changed to suit. */
void signals_attach(signal_mask *mask);
void signals_detach(signal_mask *mask);
void signals_settle(signal_mask *mask);
void signals_want_primary(void);
void signals_after_fork(void);

/* Around the making of a thread, which inherits the real mask and cannot pretend until it has started. If the
 * host has the primary blocked, it is really so meanwhile. The second takes what the first returns. */
bool signals_before_birth(void);
void signals_after_birth(bool blocked);

/* The host is about to use this signal, or to wait for these. Only the primary matters. */
void signals_host_wants(int signal);
void signals_host_waits_for(const signal_mask *set);

/* Moves this thread to the spare if that is due. Cheap when it is not. */
void signals_catch_up(void);

#endif
