/* The real handler: tells the profiler's signals from the host's, and moves threads off a signal that the
 * host needs. */
#include "host/signals.h"

#include "base/descriptors.h"
#include "base/process.h"
#include "host/actions.h"
#include "host/deliver.h"
#include "host/threads.h"
#include "sample/handler.h"
#include "sample/sources.h"
#include "sample/usage.h"

/* What a sample may need below the signal frame, libunwind included. */
#define ROOM_TO_WORK (48 << 10)
#define MOST_PENDING 4

struct signals signals;
__thread struct thread_signals thread_signals;

static int primary_users;

void signals_start(void)
{
	signals.primary = (int)config.settings.signal;
	signals.spare = signals.primary == SIGSTKFLT ? SIGPWR : SIGSTKFLT;
	signals.primary_bit = signal_bit(signals.primary);
	signals.spare_bit = signal_bit(signals.spare);
	actions_take_over(signals.spare);
	signals.primary_wanted = actions_take_over(signals.primary);
	store_release(signals.active, true);
}

static void release_if_unused(void)
{
	if (load_ordered(signals.primary_wanted) && load_ordered(primary_users) == 0)
		actions_release_primary();
}

static void stop_using_primary(void)
{
	if (thread_signals.counted)
		add_atomic(primary_users, -1);
	thread_signals.counted = false;
	release_if_unused();
}

void signals_attach(signal_mask *mask)
{
	/* Counted first, so that the primary cannot be released between the look and the first sample. */
	add_atomic(primary_users, 1);
	thread_signals.counted = true;
	thread_signals.hidden = load_ordered(signals.primary_wanted) ? signals.spare : signals.primary;
	if (thread_signals.hidden == signals.spare)
		stop_using_primary();
	thread_signals.spare_blocked = *mask & signals.spare_bit;
	*mask = mask_to_real(*mask, thread_signals.hidden);
	this_thread->signal = thread_signals.hidden;
}

/* The primary may be released while the thread is still ending, so its mask must be true from here on. */
void signals_detach(signal_mask *mask)
{
	*mask = mask_to_real(mask_to_host(*mask, false), signals.spare);
	thread_signals.hidden = signals.spare;
	if (thread_signals.counted && (load_ordered(signals.primary_wanted) || *mask & signals.primary_bit))
		signals_drain(signals.primary);
	stop_using_primary();
}

bool signals_before_birth(void)
{
	signal_mask real = 0;

	if (thread_signals.hidden != signals.primary)
		return false;
	sys(rt_sigprocmask, SIG_BLOCK, NULL, &real, sizeof real);
	return (real & (signals.primary_bit | signals.spare_bit)) == signals.spare_bit &&
	       sys(rt_sigprocmask, SIG_BLOCK, &signals.primary_bit, NULL, sizeof real) == 0;
}

void signals_after_birth(bool blocked)
{
	if (blocked && thread_signals.hidden == signals.primary)
		sys(rt_sigprocmask, SIG_UNBLOCK, &signals.primary_bit, NULL, sizeof signals.primary_bit);
}

void signals_after_fork(void)
{
	primary_users = thread_signals.counted;
	signals.spare_held = false;
	actions_after_fork();
}

/* Our event's descriptor is long closed, and the host may have one of that number that signals in the same
 * way. The sweep rules out an event that another thread is just opening. */
static bool host_may_signal_from(int fd)
{
	descriptors_sweep_begin();
	long flags = sys(fcntl, fd, F_GETFL);
	bool may = flags > 0 && flags & O_ASYNC && sys(fcntl, fd, F_GETSIG) == signals.primary;
	descriptors_sweep_end();
	return may;
}

bool signals_is_ours(int signal, const siginfo_t *info)
{
	bool shared = signal == signals.primary && load_relaxed(signals.primary_wanted);

	if (info->si_code == POLL_IN)
		return !shared || (this_thread && sources_had_descriptor(this_thread, info->si_fd) &&
		                   !host_may_signal_from(info->si_fd));
	/* Short of memory, the kernel delivers a signal with no word of its sender. */
	if (info->si_code == SI_USER && !info->si_pid && !info->si_uid)
		return !shared && signal == thread_signals.hidden;
	return sources_sent_by_timer(info);
}

void signals_send_again(int signal, const siginfo_t *info)
{
	/* Only the thread that is named may forge the kernel's siginfo, but naming it still reaches the
	 * process. */
	if (info->si_code == SI_TKILL)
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

	while (count < MOST_PENDING &&
	       sys(rt_sigtimedwait, &wanted, &taken[count], &no_wait, sizeof wanted) == signal)
		count += !signals_is_ours(signal, &taken[count]);
	for (int i = 0; i < count; i++)
		signals_send_again(signal, &taken[i]);
}

void signals_settle(signal_mask *mask)
{
	struct thread *thread = this_thread;

	if (likely(thread_signals.hidden != signals.primary || !load_ordered(signals.primary_wanted)))
		return;
	if (load_relaxed(config.halted) || !process_is_ours())
		return;
	*mask = mask_to_real(mask_to_host(*mask, false), signals.spare);
	thread_signals.hidden = signals.spare;
	if (thread) {
		sources_close(thread);
		signals_drain(signals.primary);
		thread->signal = signals.spare;
		if (!thread->ended && !load_relaxed(dump.finished))
			sources_update(thread, usage_is_recording(clock_now()), clock_now());
	}
	stop_using_primary();
}

void signals_catch_up(void)
{
	if (likely(!load_relaxed(signals.primary_wanted) || thread_signals.hidden != signals.primary))
		return;
	signal_mask before = signals_block_all();
	signals_settle(&before);
	signals_restore(before);
}

static void want_primary(void)
{
	if (!swap_atomic(signals.primary_wanted, true)) {
		actions_revise_masks();
		release_if_unused();
	}
}

void signals_host_wants(int signal)
{
	if (!load_acquire(signals.active) || signal != signals.primary)
		return;
	if (!load_relaxed(signals.primary_wanted) && !load_relaxed(config.halted) && process_is_ours()) {
		signal_mask before = signals_block_all();

		want_primary();
		signals_restore(before);
	}
	signals_catch_up();
}

struct work {
	struct thread *thread;
	ucontext_t *context;
	bool by_timer;
};

static void do_work(void *argument)
{
	struct work *work = argument;

	sample_take(work->thread, work->context, work->by_timer);
	signals_settle(mask_of(&work->context->uc_sigmask));
}

static void pass_to_host(int signal, siginfo_t *info, ucontext_t *context, void *trampoline)
{
	signal_mask *mask = mask_of(&context->uc_sigmask);
	bool unseen = thread_signals.hidden == signals.primary && signal == signals.primary &&
	              *mask & signals.spare_bit;

	if (signal == signals.primary && process_is_ours()) {
		want_primary();
		signals_settle(mask);
	}
	if (unseen &&
	    *mask & signals.primary_bit) { /* now that it is really blocked here, the kernel does the rest */
		signals_send_again(signal, info);
	} else if (signal == signals.spare && thread_signals.hidden && thread_signals.spare_blocked) {
		signals.held = *info;
		store_release(signals.spare_held, true);
	} else {
		deliver_owned(signal, info, context, trampoline);
	}
}

ARCH_HANDLER void signals_on_signal(int signal, siginfo_t *info, void *context)
{
	if (unlikely(!signals_is_ours(signal, info))) {
		pass_to_host(signal, info, context, __builtin_return_address(0));
		return;
	}

	struct work work = {this_thread, context, info->si_code == SI_TIMER};
	if (unlikely(!work.thread) &&
	    (load_relaxed(config.halted) || !(work.thread = threads_claim(context))))
		return;
	/* A host that sets its alternate stack behind libc's back gets only the kernel's frame on it. */
	if (!thread_on_signal_stack(work.thread, (uintptr_t)&work))
		arch_call_on_stack(work.thread, do_work, &work);
	else if (likely((char *)&work - thread_signal_stack(work.thread) >= ROOM_TO_WORK))
		do_work(&work);
	else if (!load_relaxed(config.halted))
		usage_count_lost(1);
}
