/* Tells the profiler's signals from the host's, and gives the host's back to the kernel. */
#include "signals/sharing.h"

#include "sources/registry.h"
#include "sources/sigtrap.h"

#define MOST_PENDING 4

struct signals signals;
__thread struct thread_signals thread_signals;

bool signals_is_ours(int signal, const siginfo_t *info)
{
	bool shared = signal == signals.primary && load_relaxed(signals.primary_wanted);

	/* Short of memory, the kernel delivers a signal with no word of its sender. */
	if (info->si_code == SI_USER && !info->si_pid && !info->si_uid)
		return !shared && signal == thread_signals.sampled_with;
	return sources_sent(info, shared);
}

bool signals_is_breakpoint(const siginfo_t *info)
{
	return info->si_signo == SIGTRAP && info->si_code > 0 && info->si_code != SIGTRAP_FROM_PERF;
}

void signals_send_again(int signal, const siginfo_t *info)
{
	/* Only the thread that is named may forge the kernel's siginfo, but naming it still reaches the
	 * process. */
	if (info->si_code == SI_TKILL || (signal == SIGTRAP && info->si_code > 0))
		sys(rt_tgsigqueueinfo, sys_getpid(), sys_gettid(), signal, info);
	else
		sys(rt_sigqueueinfo, sys_gettid(), signal, info);
}

void signals_drain(int signal)
{
	signal_mask wanted = signal_bit(signal);
	struct timespec no_wait = {0};
	siginfo_t taken[MOST_PENDING] = {0};
	int count = 0;

	add_atomic(signals.intercepted, 1); /* before a waiter can find its signal gone */
	while (count < MOST_PENDING &&
	       sys(rt_sigtimedwait, &wanted, &taken[count], &no_wait, sizeof wanted) == signal)
		count += !signals_is_ours(signal, &taken[count]);
	for (int i = 0; i < count; i++)
		signals_send_again(signal, &taken[i]);
}

void signals_unblock_spare(void)
{
	thread_signals.spare_blocked = thread_signals.in_spare_handler = false;
	if (unlikely(load_relaxed(signals.spare_deferred)) && swap_atomic(signals.spare_deferred, false))
		sys(rt_tgsigqueueinfo, sys_getpid(), sys_gettid(), signals.spare, &signals.deferred_info);
}
