/* Shares signals with the host, which must see what it would see without us.
 *
 * The library owns two signals: the *primary* (SIGIO), and a *spare* that programs have no use for. Each
 * thread is sampled with one of them, which is never really blocked. When the host
 * blocks the primary, the other of the two is blocked for real. So the kernel itself carries the host's wish
 * through handlers, sigsetjmp, swapcontext and new threads.
 *
 * Once the host turns out to use the primary, threads move to the spare, each at its next sample or call.
 * When the last has moved, the primary is the host's again and needs no pretence at all. */
#ifndef SELFPROF_SIGNALS_SHARING_H
#define SELFPROF_SIGNALS_SHARING_H

#include "capture/thread.h"

extern struct signals {
	bool active;
	int primary, spare;
	signal_mask primary_bit, spare_bit;
	bool primary_wanted; /* the host has a use for it */
	bool primary_released;
	bool spare_deferred; /* the host sent itself the spare while it had it blocked */
	siginfo_t deferred_info;
	pid_t spare_waiter;   /* a thread in sigwait for it, or 0 */
	unsigned intercepted; /* grows when a thread may take a signal that another is waiting for */
} signals;

/* A call of one of the overrides that sleep: see interruptions.h. */
struct sleep_watch {
	uintptr_t frame; /* an address in the override's; 0 outside one */
	bool met_sample; /* just as the call failed with EINTR */
	bool by_handler; /* of the host's, for all that is known, so the failure stands */
};

extern __thread struct thread_signals {
	int sampled_with;      /* 0 where this thread's mask is as the host set it */
	bool spare_blocked;    /* as the host believes */
	bool in_spare_handler; /* which is why it is blocked */
	bool counted;          /* among the threads that still use the primary */
	struct sleep_watch sleep;
} thread_signals;

/* libc's sets begin with the kernel's. */
static inline signal_mask *mask_of(const sigset_t *set)
{
	typedef signal_mask __attribute__((may_alias)) any_mask;

	return (any_mask *)set;
}

static inline signal_mask mask_to_real(signal_mask wished, int sampled_with)
{
	signal_mask stand_in = sampled_with == signals.primary ? signals.spare_bit : signals.primary_bit;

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
	return thread_signals.sampled_with ? mask_to_host(real, thread_signals.spare_blocked) : real;
}

/* Whether a signal that the calling thread has taken came from one of the profiler's sources. */
bool signals_is_ours(int signal, const siginfo_t *info);

/* Whether an instruction raised this SIGTRAP, which the kernel then lets no thread block or ignore. */
bool signals_is_breakpoint(const siginfo_t *info);

/* Sends a signal that was taken by mistake again, as it was. */
void signals_send_again(int signal, const siginfo_t *info);

/* Takes any pending signal of the profiler's off this thread. With signals blocked. */
void signals_drain(int signal);

/* The host no longer has the spare blocked on this thread, and gets one that was deferred. */
void signals_unblock_spare(void);

#endif
