/* Signal masks as the kernel has them, and a lock that a signal handler may take.
 *
 * A lock is only ever held with all signals blocked, and never across a call into the host or libc.
 * Its holder therefore always gets to release it, whatever the thread that waits was interrupted in. */
#ifndef SELFPROF_BASE_LOCK_H
#define SELFPROF_BASE_LOCK_H

#include <linux/futex.h>

#include "common/base/sys.h"
#include "common/base/util.h"

typedef uint64_t signal_mask;

/* The kernel's struct sigaction, which both CPUs lay out alike. */
struct kernel_action {
	void (*handler)(int);
	unsigned long flags;
	void (*restorer)(void);
	signal_mask mask;
};

static inline signal_mask signal_bit(int signal)
{
	return (signal_mask)1 << (signal - 1);
}

/* Returns the mask that was in force. */
static inline signal_mask signals_block_all(void)
{
	/* The kernel ends a thread that single-steps itself with SIGTRAP blocked. */
	signal_mask all = ~(ARCH_IS_STEPPING ? signal_bit(SIGTRAP) : 0), before = 0;

	sys(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
	return before;
}

static inline void signals_restore(signal_mask mask)
{
	sys(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

struct lock {
	int state; /* 0 free, 1 held, 2 held and awaited */
};

static inline void lock_take(struct lock *lock)
{
	int free_state = 0;

	if (__atomic_compare_exchange_n(&lock->state, &free_state, 1, false, __ATOMIC_ACQUIRE,
	                                __ATOMIC_RELAXED))
		return;
	while (swap_atomic(lock->state, 2) != 0)
		sys(futex, &lock->state, FUTEX_WAIT_PRIVATE, 2);
}

static inline void lock_release(struct lock *lock)
{
	if (swap_atomic(lock->state, 0) == 2)
		sys(futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
}

#endif
