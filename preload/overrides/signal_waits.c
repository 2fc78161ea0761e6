/* A host that waits for the primary has a use for it. None that waits is handed a signal of ours. */
#include "overrides/override.h"
#include "overrides/sleeps.h"
#include "signals/migration.h"
#include "signals/steering.h"

/* The thread that took it may have yet to reach our handler. */
static bool was_intercepted(unsigned before)
{
	for (int i = 0; i < 50 && load_ordered(signals.intercepted) == before; i++)
		pause_briefly();
	return load_ordered(signals.intercepted) != before;
}

/* The kernel fails a wait that it woke for a signal which another thread then took. One of ours takes the
 * primary only to send it again. */
static inline int wait_in_kernel(const sigset_t *set, siginfo_t *taken, const struct timespec *timeout)
{
	bool for_primary = set && thread_signals.sampled_with && *mask_of(set) & signals.primary_bit;
	uint64_t start_ns = sleep_start_time(timeout);
	int saved_errno = errno;
	struct timespec left;

	for (const struct timespec *limit = timeout;; limit = sleep_time_left(start_ns, timeout, &left)) {
		unsigned intercepted = load_ordered(signals.intercepted);
		bool moving = for_primary && !load_ordered(signals.primary_released);
		int signal = sleep_until_signal(set, taken, limit);

		if (signal > 0 ? signal != thread_signals.sampled_with || !signals_is_ours(signal, taken)
		               : errno != EINTR || !moving || !was_intercepted(intercepted))
			return signal;
		errno = saved_errno;
	}
}

static int wait_for(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t taken;
	int signal;

	signals_host_waits_for(mask_of(set));
	pid_t waiter = set && this_thread && *mask_of(set) & signals.spare_bit ? this_thread->tid : 0;
	if (waiter)
		__atomic_store_n(&signals.spare_waiter, waiter, __ATOMIC_SEQ_CST);
	if (set && *mask_of(set) & signals.spare_bit && swap_atomic(signals.spare_deferred, false)) {
		taken = signals.deferred_info;
		taken.si_code = taken.si_code == SI_TKILL ? SI_USER : taken.si_code; /* as libc reports it */
		signal = signals.spare;
	} else {
		signal = wait_in_kernel(set, &taken, timeout);
	}
	if (waiter)
		__atomic_compare_exchange_n(&signals.spare_waiter, &waiter, 0, false, __ATOMIC_RELAXED,
		                            __ATOMIC_RELAXED);
	if (signal > 0 && info) {
		*info = taken;
		steering_receive(info);
	}
	return signal;
}

OVERRIDE(int, sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *timeout))
{
	return wait_for(set, info, timeout);
}

OVERRIDE(int, sigwaitinfo, (const sigset_t *set, siginfo_t *info))
{
	return wait_for(set, info, NULL);
}

OVERRIDE(int, sigwait, (const sigset_t *set, int *result))
{
	int signal;

	while ((signal = wait_for(set, NULL, NULL)) < 0)
		if (errno != EINTR)
			return errno;
	*result = signal;
	return 0;
}

OVERRIDE(int, signalfd, (int fd, const sigset_t *set, int flags))
{
	sigset_t hosts;

	signals_host_waits_for(mask_of(set));
	if (!set || !load_acquire(signals.active))
		return NEXT_OF(signalfd)(fd, set, flags);
	/* A sample that arrives during the read, as under gVisor, must not be what it returns. */
	hosts = *set;
	*mask_of(&hosts) &= ~signals.spare_bit;
	return NEXT_OF(signalfd)(fd, &hosts, flags);
}

OVERRIDE(int, sigpending, (sigset_t * set))
{
	int result = NEXT_OF(sigpending)(set);

	if (result == 0 && thread_signals.sampled_with)
		*mask_of(set) = (*mask_of(set) & ~signal_bit(thread_signals.sampled_with)) |
		                (load_acquire(signals.spare_deferred) ? signals.spare_bit : 0);
	return result;
}
