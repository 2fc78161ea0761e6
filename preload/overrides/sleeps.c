/* The calls that fail with EINTR after any handler, and go on after none. Each is made again, for the time
 * that is left, if the only handler was ours: see signals/interruptions.h. */
#include "overrides/sleeps.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "capture/capture.h"
#include "overrides/override.h"
#include "signals/interruptions.h"
#include "signals/masks.h"
#include "signals/migration.h"
#include "sources/tick.h"

/* A handler's frame stays on the stack after it has returned, and is the sign that one ran. So that an old
 * one does not pass for new, each call is made with this count in a register, which such a frame records. */
static __thread uintptr_t calls;

struct sleep_call {
	struct sleep_watch outer; /* a handler may sleep too */
	const sigset_t *mask;     /* that the call puts in force, or NULL */
	bool resumes;             /* after a stop; epoll does not */
	bool lets_spare_in;
	signal_mask mask_before; /* if so */
	int saved_errno;
};

static void sleep_begin(struct sleep_call *call)
{
	/* The host's mask needs no translation, since no sample is taken in there; but a thread that could be
	 * woken by the primary must have left it first. */
	if (call->mask) {
		signals_catch_up();
		call->lets_spare_in = masks_let_spare_in(call->mask, &call->mask_before);
	}
	call->outer = thread_signals.sleep;
	call->saved_errno = errno;
	thread_signals.sleep = (struct sleep_watch){.frame = (uintptr_t)call};
	arch_set_mark(++calls);
}

static bool sleep_again(const struct sleep_call *call, bool interrupted)
{
	struct sleep_watch *watch = &thread_signals.sleep;

	if (unlikely(interrupted) && watch->met_sample &&
	    ((call->resumes && !watch->by_handler) ||
	     (call->mask && interruptions_are_due(*mask_of(call->mask))))) {
		watch->met_sample = watch->by_handler = false;
		errno = call->saved_errno;
		arch_set_mark(++calls);
		return true;
	}
	*watch = call->outer;
	if (unlikely(call->lets_spare_in))
		masks_change(SIG_SETMASK, &call->mask_before, NULL);
	return false;
}

const struct timespec *sleep_time_left(uint64_t start_ns, const struct timespec *limit, struct timespec *left)
{
	if (!limit)
		return NULL;

	struct timespec passed = to_timespec(start_ns ? clock_now() - start_ns : 0);
	*left = (struct timespec){limit->tv_sec - passed.tv_sec, limit->tv_nsec - passed.tv_nsec};
	if (left->tv_nsec < 0)
		*left = (struct timespec){left->tv_sec - 1, left->tv_nsec + (long)SECOND};
	if (left->tv_sec < 0)
		*left = (struct timespec){0};
	return left;
}

/* Rounded up. A limit of zero or less has no start, and stays as it is. */
static int64_t units_left(uint64_t start_ns, int64_t limit, uint64_t unit_ns)
{
	return start_ns ? (int64_t)excess(limit, (clock_now() - start_ns) / unit_ns) : limit;
}

/* An override's body, whose value is the last call's. `interrupted` tests `result`. */
#define SLEEP_AS(interrupted, call_mask, call_resumes, first_call, later_call)             \
	({                                                                                 \
		struct sleep_call call = {.mask = (call_mask), .resumes = (call_resumes)}; \
		sleep_begin(&call);                                                        \
		__auto_type result = (first_call);                                         \
		while (sleep_again(&call, interrupted))                                    \
			result = (later_call);                                             \
		result;                                                                    \
	})
#define FAILED_WITH_EINTR (result < 0 && errno == EINTR)
#define SLEEP(mask, first_call, later_call) SLEEP_AS(FAILED_WITH_EINTR, mask, true, first_call, later_call)
/* For a call with no limit, a fixed one, or one that the kernel keeps up to date. */
#define SLEEP_UNCHANGED(mask, call) SLEEP(mask, call, call)

#define OVERRIDE_SLEEP(type, name, parameters) UNSEEN_FRAME OVERRIDE(type, name, parameters)

/* What the kernel says is left leaves out the time spent stopped, so it serves only where the clock is not
 * one that runs meanwhile. */
static const struct timespec *length_left(uint64_t start_ns, const struct timespec *length,
                                          struct timespec *rest)
{
	return start_ns ? sleep_time_left(start_ns, length, rest) : rest;
}

/* The kernel must not write over the length, which is needed again. */
static struct timespec *place_for_rest(const struct timespec *length, struct timespec *left,
                                       struct timespec *own)
{
	return left && left != length ? left : own;
}

static int hand_back_rest(int status, bool interrupted, struct timespec *left, const struct timespec *rest)
{
	if (interrupted && left && left != rest)
		*left = *rest;
	return status;
}

OVERRIDE_SLEEP(int, nanosleep, (const struct timespec *length, struct timespec *left))
{
	uint64_t start_ns = sleep_start_time(true);
	struct timespec own, *rest = place_for_rest(length, left, &own);
	int status = SLEEP(NULL, NEXT_OF(nanosleep)(length, rest),
	                   NEXT_OF(nanosleep)(length_left(start_ns, length, rest), rest));

	return hand_back_rest(status, status < 0 && errno == EINTR, left, rest);
}

OVERRIDE_SLEEP(int, thrd_sleep, (const struct timespec *length, struct timespec *left))
{
	uint64_t start_ns = sleep_start_time(true);
	struct timespec own, *rest = place_for_rest(length, left, &own);
	int status = SLEEP_AS(result == -1, NULL, true, NEXT_OF(thrd_sleep)(length, rest),
	                      NEXT_OF(thrd_sleep)(length_left(start_ns, length, rest), rest));

	return hand_back_rest(status, status == -1, left, rest);
}

OVERRIDE_SLEEP(int, clock_nanosleep,
               (clockid_t clock, int flags, const struct timespec *time, struct timespec *left))
{
	bool relative = !(flags & TIMER_ABSTIME);
	uint64_t start_ns =
		sleep_start_time(relative && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME));
	struct timespec own, *rest = place_for_rest(time, left, &own);
	int status =
		SLEEP_AS(result == EINTR, NULL, true, NEXT_OF(clock_nanosleep)(clock, flags, time, rest),
	                 NEXT_OF(clock_nanosleep)(clock, flags,
	                                          relative ? length_left(start_ns, time, rest) : time, rest));

	return hand_back_rest(status, status == EINTR && relative, left, rest);
}

OVERRIDE_SLEEP(int, usleep, (unsigned length))
{
	uint64_t start_ns = sleep_start_time(length);

	return SLEEP(NULL, NEXT_OF(usleep)(length),
	             NEXT_OF(usleep)(units_left(start_ns, length, MICROSECOND)));
}

static unsigned sleep_for_the_rest(uint64_t start_ns, unsigned seconds)
{
	struct timespec rest;

	sleep_time_left(start_ns, &(struct timespec){.tv_sec = seconds}, &rest);
	return NEXT_OF(nanosleep)(&rest, &rest) < 0 ? (unsigned)rest.tv_sec : 0;
}

/* With under a second left it returns 0 all the same, so only errno tells. */
OVERRIDE_SLEEP(unsigned, sleep, (unsigned seconds))
{
	uint64_t start_ns = sleep_start_time(seconds);

	return SLEEP_AS(errno == EINTR, NULL, true, NEXT_OF(sleep)(seconds),
	                sleep_for_the_rest(start_ns, seconds));
}

OVERRIDE_SLEEP(int, pause, (void))
{
	return SLEEP_UNCHANGED(NULL, NEXT_OF(pause)());
}

OVERRIDE_SLEEP(int, sigsuspend, (const sigset_t *mask))
{
	return SLEEP_UNCHANGED(mask, NEXT_OF(sigsuspend)(mask));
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

OVERRIDE_SLEEP(int, poll, (struct pollfd * fds, nfds_t count, int limit))
{
	uint64_t start_ns = sleep_start_time(limit > 0);

	return SLEEP(NULL, NEXT_OF(poll)(fds, count, limit),
	             NEXT_OF(poll)(fds, count, (int)units_left(start_ns, limit, MILLISECOND)));
}

OVERRIDE_SLEEP(int, __poll_chk, (struct pollfd * fds, nfds_t count, int limit, size_t size))
{
	uint64_t start_ns = sleep_start_time(limit > 0);

	return SLEEP(NULL, NEXT_OF(__poll_chk)(fds, count, limit, size),
	             NEXT_OF(poll)(fds, count, (int)units_left(start_ns, limit, MILLISECOND)));
}

OVERRIDE_SLEEP(int, ppoll,
               (struct pollfd * fds, nfds_t count, const struct timespec *limit, const sigset_t *mask))
{
	uint64_t start_ns = sleep_start_time(limit);
	struct timespec left;

	return SLEEP(mask, NEXT_OF(ppoll)(fds, count, limit, mask),
	             NEXT_OF(ppoll)(fds, count, sleep_time_left(start_ns, limit, &left), mask));
}

OVERRIDE_SLEEP(int, __ppoll_chk,
               (struct pollfd * fds, nfds_t count, const struct timespec *limit, const sigset_t *mask,
                size_t size))
{
	uint64_t start_ns = sleep_start_time(limit);
	struct timespec left;

	return SLEEP(mask, NEXT_OF(__ppoll_chk)(fds, count, limit, mask, size),
	             NEXT_OF(ppoll)(fds, count, sleep_time_left(start_ns, limit, &left), mask));
}

OVERRIDE_SLEEP(int, select, (int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *limit))
{
	return SLEEP_UNCHANGED(NULL, NEXT_OF(select)(count, in, out, other, limit));
}

OVERRIDE_SLEEP(int, pselect,
               (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *limit,
                const sigset_t *mask))
{
	uint64_t start_ns = sleep_start_time(limit);
	struct timespec left;

	return SLEEP(mask, NEXT_OF(pselect)(count, in, out, other, limit, mask),
	             NEXT_OF(pselect)(count, in, out, other, sleep_time_left(start_ns, limit, &left), mask));
}

/* These fail after a stop even with no handler. So they are made again only for a signal that is pending,
 * which ends them at once, and where a tick may come during the sleep. */

OVERRIDE_SLEEP(int, epoll_pwait,
               (int fd, struct epoll_event *ready, int count, int limit, const sigset_t *mask))
{
	uint64_t start_ns = sleep_start_time(limit > 0 && tick_strays());

	return SLEEP_AS(
		FAILED_WITH_EINTR, mask, tick_strays(), NEXT_OF(epoll_pwait)(fd, ready, count, limit, mask),
		NEXT_OF(epoll_pwait)(fd, ready, count, (int)units_left(start_ns, limit, MILLISECOND), mask));
}

OVERRIDE_SLEEP(int, epoll_wait, (int fd, struct epoll_event *ready, int count, int limit))
{
	return unlikely(tick_strays()) ? override_epoll_pwait(fd, ready, count, limit, NULL)
	                               : NEXT_OF(epoll_wait)(fd, ready, count, limit);
}

OVERRIDE_SLEEP(int, epoll_pwait2,
               (int fd, struct epoll_event *ready, int count, const struct timespec *limit,
                const sigset_t *mask))
{
	uint64_t start_ns = sleep_start_time(limit && tick_strays());
	struct timespec left;

	if (!NEXT_OF(epoll_pwait2))
		return (int)with_errno(-ENOSYS);
	return SLEEP_AS(
		FAILED_WITH_EINTR, mask, tick_strays(), NEXT_OF(epoll_pwait2)(fd, ready, count, limit, mask),
		NEXT_OF(epoll_pwait2)(fd, ready, count, sleep_time_left(start_ns, limit, &left), mask));
}

UNSEEN_FRAME int sleep_until_signal(const sigset_t *set, siginfo_t *info, const struct timespec *limit)
{
	if (likely(!tick_strays()))
		return NEXT(sigtimedwait)(set, info, limit);

	uint64_t start_ns = sleep_start_time(limit);
	struct timespec left;

	return SLEEP(NULL, NEXT(sigtimedwait)(set, info, limit),
	             NEXT(sigtimedwait)(set, info, sleep_time_left(start_ns, limit, &left)));
}

OVERRIDE_SLEEP(int, sem_timedwait, (sem_t * semaphore, const struct timespec *until))
{
	return SLEEP_UNCHANGED(NULL, NEXT_OF(sem_timedwait)(semaphore, until));
}

OVERRIDE_SLEEP(int, sem_clockwait, (sem_t * semaphore, clockid_t clock, const struct timespec *until))
{
	if (!NEXT_OF(sem_clockwait))
		return (int)with_errno(-ENOSYS);
	return SLEEP_UNCHANGED(NULL, NEXT_OF(sem_clockwait)(semaphore, clock, until));
}

OVERRIDE_SLEEP(ssize_t, msgrcv, (int queue, void *message, size_t size, long type, int flags))
{
	return SLEEP_UNCHANGED(NULL, NEXT_OF(msgrcv)(queue, message, size, type, flags));
}

OVERRIDE_SLEEP(int, msgsnd, (int queue, const void *message, size_t size, int flags))
{
	return SLEEP_UNCHANGED(NULL, NEXT_OF(msgsnd)(queue, message, size, flags));
}

/* Linux restarts these after our handler, and gVisor does not. */
OVERRIDE_SLEEP(int, accept, (int listener, __SOCKADDR_ARG peer, socklen_t *size))
{
	if (likely(!tick_strays()))
		return NEXT_OF(accept)(listener, peer, size);
	return SLEEP_UNCHANGED(NULL, NEXT_OF(accept)(listener, peer, size));
}

OVERRIDE_SLEEP(int, accept4, (int listener, __SOCKADDR_ARG peer, socklen_t *size, int flags))
{
	if (likely(!tick_strays()))
		return NEXT_OF(accept4)(listener, peer, size, flags);
	return SLEEP_UNCHANGED(NULL, NEXT_OF(accept4)(listener, peer, size, flags));
}
