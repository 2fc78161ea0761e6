/* The host's signal mask, as the host sees it. */
#ifndef SELFPROF_HOST_MASKS_H
#define SELFPROF_HOST_MASKS_H

#include "base/lock.h"

/* The rt_sigprocmask system call. Returns 0 or a negative errno. */
int masks_change(int how, const signal_mask *set, signal_mask *old);

/* Fails as libc does, with -1 and errno. */
int masks_change_one(int how, int signal, bool *was_blocked);

#endif
