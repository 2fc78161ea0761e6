/* The host's ways of waiting for signals. */
#ifndef SELFPROF_HOST_WAITS_H
#define SELFPROF_HOST_WAITS_H

#include "base/lock.h"

/* The host is about to wait for these. */
void waits_announce(const signal_mask *set);

#endif
