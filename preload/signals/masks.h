/* The host's signal mask, as the host sees it. */
#ifndef SELFPROF_SIGNALS_MASKS_H
#define SELFPROF_SIGNALS_MASKS_H

#include "common/base/lock.h"

/* libc keeps these two unblocked for itself. */
#define LIBC_SIGNALS (signal_bit(32) | signal_bit(33))

/* The rt_sigprocmask system call. Returns 0 or a negative errno. */
int masks_change(int how, const signal_mask *set, signal_mask *old);

/* Makes fit for the kernel a mask that a jump is about to restore. */
void masks_before_jump(const sigset_t *saved);

/* Fails as libc does, with -1 and errno. */
int masks_change_one(int how, int signal, bool *was_blocked);

/* Before a call that may unblock the spare while it waits. If this returns true the spare is blocked for
 * real, so that the call delivers one that was deferred, and the host's mask must be set to `before`
 * afterwards. */
bool masks_let_spare_in(const sigset_t *during_call, signal_mask *before);

#endif
