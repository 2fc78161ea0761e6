/* Shares signals with the host, which must see what it would see without us.
 *
 * The library owns two signals: the *primary* (SIGIO), and a *spare* that programs have no use for. Each
 * thread is sampled with one of them, its *hidden* signal, which is never really blocked. When the host
 * blocks the primary, the other of the two is blocked for real. So the kernel itself carries the host's wish
 * through handlers, sigsetjmp, swapcontext and new threads.
 *
 * Once the host turns out to use the primary, threads move to the spare, each at its next sample or call.
 * When the last has moved, the primary is the host's again and needs no pretence at all. */
#ifndef SELFPROF_HOST_SIGNALS_H
#define SELFPROF_HOST_SIGNALS_H

#include "sample/thread.h"

extern struct signals {
	bool active;
	int primary, spare;
	signal_mask primary_bit, spare_bit;
	bool primary_wanted; /* the host has a use for it */
	bool primary_released;
	bool spare_held; /* the host sent itself the spare while it had it blocked */
	siginfo_t held;
} signals;

extern __thread struct thread_signals {
	int hidden;         /* 0 where this thread's mask is as the host set it */
	bool spare_blocked; /* as the host believes */
	bool counted;       /* among the threads that still use the primary */
} thread_signals;

/* libc's sets begin with the kernel's. */
static inline signal_mask *mask_of(const sigset_t *set)
{
	typedef signal_mask __attribute__((may_alias)) any_mask;

	return (any_mask *)set;
}

static inline signal_mask mask_to_real(signal_mask wished, int hidden)
{
	signal_mask stand_in = hidden == signals.primary ? signals.spare_bit : signals.primary_bit;

	return (wished & ~(signals.primary_bit | signals.spare_bit)) |
	       (wished & signals.primary_bit ? stand_in : 0);
}

static inline signal_mask mask_to_host(signal_mask real, bool spare_blocked)
{
	signal_mask both = signals.primary_bit | signals.spare_bit;

	return (real & ~both) | (real & both ? signals.primary_bit : 0) |
	       (spare_blocked ? signals.spare_bit : 0);
}

static inline signal_mask mask_seen_by_host(signal_mask real)
{
	return thread_signals.hidden ? mask_to_host(real, thread_signals.spare_blocked) : real;
}

/* With signals blocked; `mask` is the one that will be restored, and is changed to suit. */
void signals_start(void);
void signals_attach(signal_mask *mask);
void signals_detach(signal_mask *mask);
void signals_settle(signal_mask *mask);
void signals_after_fork(void);

/* Around the making of a thread, which inherits the real mask and cannot pretend until it has started. If the
 * host has the primary blocked, it is really so meanwhile. The second takes what the first returns. */
bool signals_before_birth(void);
void signals_after_birth(bool blocked);

/* Takes any pending signal of the profiler's off this thread. With signals blocked. */
void signals_drain(int signal);

/* The host is about to use this signal, if it is the primary. */
void signals_host_wants(int signal);

/* Moves this thread to the spare if that is due. Cheap when it is not. */
void signals_catch_up(void);

bool signals_is_ours(int signal, const siginfo_t *info);

/* Sends a signal that was taken by mistake again, as it was. */
void signals_send_again(int signal, const siginfo_t *info);

/* The real handler of both signals. */
void signals_on_signal(int signal, siginfo_t *info, void *context);

#endif
