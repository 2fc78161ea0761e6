/* Moves threads to the spare once the host wants the primary, and hands that back when the last has moved. */
#include "signals/migration.h"

#include "signals/actions.h"
#include "sources/registry.h"

static int primary_users;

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
	thread_signals.sampled_with = load_ordered(signals.primary_wanted) ? signals.spare : signals.primary;
	if (thread_signals.sampled_with == signals.spare)
		stop_using_primary();
	thread_signals.spare_blocked = *mask & signals.spare_bit;
	*mask = mask_to_real(*mask, thread_signals.sampled_with);
	this_thread->signal = thread_signals.sampled_with;
}

/* The primary may be released while the thread is still ending, so its mask must be true from here on. */
void signals_detach(signal_mask *mask)
{
	*mask = mask_to_real(mask_to_host(*mask, false), signals.spare);
	thread_signals.sampled_with = signals.spare;
	if (thread_signals.counted && (load_ordered(signals.primary_wanted) || *mask & signals.primary_bit))
		signals_drain(signals.primary);
	stop_using_primary();
}

bool signals_before_birth(void)
{
	signal_mask real = 0;

	if (thread_signals.sampled_with != signals.primary)
		return false;
	sys(rt_sigprocmask, SIG_BLOCK, NULL, &real, sizeof real);
	return (real & (signals.primary_bit | signals.spare_bit)) == signals.spare_bit &&
	       sys(rt_sigprocmask, SIG_BLOCK, &signals.primary_bit, NULL, sizeof real) == 0;
}

void signals_after_birth(bool blocked)
{
	if (blocked && thread_signals.sampled_with == signals.primary)
		sys(rt_sigprocmask, SIG_UNBLOCK, &signals.primary_bit, NULL, sizeof signals.primary_bit);
}

void signals_after_fork(void)
{
	primary_users = thread_signals.counted;
	signals.spare_deferred = false;
	signals.spare_waiter = 0;
	actions_after_fork();
}

void signals_settle(signal_mask *mask)
{
	struct thread *thread = this_thread;

	if (likely(thread_signals.sampled_with != signals.primary || !load_ordered(signals.primary_wanted)))
		return;
	if (load_relaxed(profiler.halted) || !process_is_ours())
		return;
	*mask = mask_to_real(mask_to_host(*mask, false), signals.spare);
	thread_signals.sampled_with = signals.spare;
	if (thread) {
		sources_close(thread);
		signals_drain(signals.primary);
		thread->signal = signals.spare;
		if (!thread->ended && !load_relaxed(dump.finished))
			sources_update_now(thread);
	}
	stop_using_primary();
}

void signals_catch_up(void)
{
	if (likely(!load_relaxed(signals.primary_wanted) || thread_signals.sampled_with != signals.primary))
		return;
	signal_mask before = signals_block_all();
	signals_settle(&before);
	signals_restore(before);
}

void signals_want_primary(void)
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
	if (!load_relaxed(signals.primary_wanted) && !load_relaxed(profiler.halted) && process_is_ours()) {
		signal_mask before = signals_block_all();

		signals_want_primary();
		signals_restore(before);
	}
	signals_catch_up();
}

void signals_host_waits_for(const signal_mask *set)
{
	if (set && *set & signals.primary_bit)
		signals_host_wants(signals.primary);
}
