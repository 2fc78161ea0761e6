/* Translates between the host's signal mask and the real one. */
#include "signals/masks.h"

#include "signals/actions.h"
#include "signals/migration.h"
#include "signals/next.h"

static int change(int how, const signal_mask *set, signal_mask *old)
{
	struct thread_signals *mine = &thread_signals;
	signal_mask wished = set ? *set : 0, real, was = 0;

	if (unlikely(signals.primary_wanted && mine->sampled_with == signals.primary))
		signals_catch_up();
	real = mask_to_real(wished, mine->sampled_with);
	if (how == SIG_UNBLOCK && wished & signals.primary_bit)
		real |= signals.primary_bit | signals.spare_bit;

	bool spare_was_blocked = mine->spare_blocked;
	int sampled_with = mine->sampled_with,
	    result = (int)sys(rt_sigprocmask, how, set ? &real : NULL, old ? &was : NULL, sizeof real);
	if (unlikely(result < 0))
		return result;
	if (old)
		*old = mask_to_host(was, spare_was_blocked);
	if (set && (how == SIG_SETMASK || wished & signals.spare_bit))
		mine->spare_blocked = how != SIG_UNBLOCK && wished & signals.spare_bit;
	if (unlikely(sampled_with != mine->sampled_with)) /* a sample moved the thread meanwhile, and the
	                                         wrong stand-in is blocked */
		signals_restore(mask_to_real(mask_to_host(signals_block_all(), false), mine->sampled_with));
	if (!mine->spare_blocked)
		signals_unblock_spare();
	return 0;
}

int masks_change(int how, const signal_mask *set, signal_mask *old)
{
	return thread_signals.sampled_with ? change(how, set, old)
	                                   : (int)sys(rt_sigprocmask, how, set, old, sizeof *set);
}

int masks_change_one(int how, int signal, bool *was_blocked)
{
	if (signal < 1 || signal > 64 || signal_bit(signal) & LIBC_SIGNALS)
		return (int)with_errno(-EINVAL);

	signal_mask bit = signal_bit(signal), old = 0;
	int result = masks_change(how, &bit, &old);
	*was_blocked = old & bit;
	return (int)with_errno(result);
}

bool masks_let_spare_in(const sigset_t *during_call, signal_mask *before)
{
	if (likely(!thread_signals.spare_blocked || !actions_handle_spare()) ||
	    !thread_signals.sampled_with || *mask_of(during_call) & signals.spare_bit)
		return false;
	change(SIG_BLOCK, NULL, before);
	sys(rt_sigprocmask, SIG_BLOCK, &signals.spare_bit, NULL, sizeof(signal_mask));
	signals_unblock_spare();
	return true;
}

/* A saved mask is in the real form, unless the host filled it in or the thread has changed signals since. */
void masks_before_jump(const sigset_t *saved)
{
	int sampled_with = thread_signals.sampled_with;

	if (sampled_with && *mask_of(saved) & signal_bit(sampled_with))
		*mask_of(saved) = mask_to_real(mask_to_host(*mask_of(saved), false), sampled_with);
	/* The jump is taken to leave the handler, since a saved mask cannot tell. */
	if (unlikely(thread_signals.in_spare_handler))
		signals_unblock_spare();
}
