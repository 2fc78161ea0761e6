/* A host that waits for the primary has a use for it. None that waits is handed a signal of ours. */
#include "host/waits.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "host/masks.h"
#include "host/override.h"
#include "host/signals.h"

void waits_announce(const signal_mask *set)
{
	if (set && *set & signals.primary_bit)
		signals_host_wants(signals.primary);
}

static int wait_for(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t taken;
	int signal;

	waits_announce(mask_of(set));
	if (set && *mask_of(set) & signals.spare_bit && swap_atomic(signals.spare_held, false)) {
		taken = signals.held;
		taken.si_code = taken.si_code == SI_TKILL ? SI_USER : taken.si_code; /* as libc reports it */
		signal = signals.spare;
	} else {
		do
			signal = NEXT(sigtimedwait)(set, &taken, timeout);
		while (signal > 0 && signal == thread_signals.hidden && signals_is_ours(signal, &taken));
	}
	if (signal > 0 && info)
		*info = taken;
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
	waits_announce(mask_of(set));
	return NEXT_OF(signalfd)(fd, set, flags);
}

OVERRIDE(int, sigpending, (sigset_t * set))
{
	int result = NEXT_OF(sigpending)(set);

	if (result == 0 && thread_signals.hidden)
		*mask_of(set) = (*mask_of(set) & ~signal_bit(thread_signals.hidden)) |
		                (load_acquire(signals.spare_held) ? signals.spare_bit : 0);
	return result;
}

/* These put a mask of the host's in force for the length of the call. It needs no translation, since no
 * sample is taken in there; but a thread that could be woken by the primary must have left it first. */

OVERRIDE(int, sigsuspend, (const sigset_t *mask))
{
	signals_catch_up();
	return NEXT_OF(sigsuspend)(mask);
}

OVERRIDE(int, __xpg_sigpause, (int signal))
{
	sigset_t mask = {0};

	if (signal < 1 || signal > 64)
		return (int)with_errno(-EINVAL);
	masks_change(SIG_BLOCK, NULL, mask_of(&mask));
	*mask_of(&mask) &= ~signal_bit(signal);
	return override_sigsuspend(&mask);
}

OVERRIDE(int, ppoll,
         (struct pollfd * fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask))
{
	signals_catch_up();
	return NEXT_OF(ppoll)(fds, count, timeout, mask);
}

OVERRIDE(int, __ppoll_chk,
         (struct pollfd * fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
          size_t size))
{
	signals_catch_up();
	return NEXT_OF(__ppoll_chk)(fds, count, timeout, mask, size);
}

OVERRIDE(int, pselect,
         (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *timeout,
          const sigset_t *mask))
{
	signals_catch_up();
	return NEXT_OF(pselect)(count, in, out, other, timeout, mask);
}

OVERRIDE(int, epoll_pwait, (int fd, struct epoll_event *events, int count, int timeout, const sigset_t *mask))
{
	signals_catch_up();
	return NEXT_OF(epoll_pwait)(fd, events, count, timeout, mask);
}
