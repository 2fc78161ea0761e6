/* Every way that libc has to set the signal mask, for good or for a jump. */
#include "host/masks.h"

#include <setjmp.h>

#include "host/deliver.h"
#include "host/override.h"
#include "host/signals.h"

/* libc keeps these two unblocked for itself. */
#define LIBC_SIGNALS (signal_bit(32) | signal_bit(33))

static void release_held_spare(void)
{
	if (swap_atomic(signals.spare_held, false))
		sys(rt_tgsigqueueinfo, sys_getpid(), sys_gettid(), signals.spare, &signals.held);
}

static inline int change(int how, const signal_mask *set, signal_mask *old, signal_mask never)
{
	struct thread_signals *mine = &thread_signals;
	signal_mask wished = set ? *set & ~never : 0, real, was = 0;

	if (unlikely(signals.primary_wanted && mine->hidden == signals.primary))
		signals_catch_up();
	real = mask_to_real(wished, mine->hidden);
	if (how == SIG_UNBLOCK && wished & signals.primary_bit)
		real |= signals.primary_bit | signals.spare_bit;

	bool spare_was_blocked = mine->spare_blocked;
	int hidden = mine->hidden,
	    result = (int)sys(rt_sigprocmask, how, set ? &real : NULL, old ? &was : NULL, sizeof real);
	if (unlikely(result < 0))
		return result;
	if (old)
		*old = mask_to_host(was, spare_was_blocked);
	if (set && (how == SIG_SETMASK || wished & signals.spare_bit))
		mine->spare_blocked = how != SIG_UNBLOCK && wished & signals.spare_bit;
	if (unlikely(hidden != mine->hidden)) /* a sample moved the thread meanwhile, and the wrong stand-in
	                                         is blocked */
		signals_restore(mask_to_real(mask_to_host(signals_block_all(), false), mine->hidden));
	if (unlikely(signals.spare_held) && !mine->spare_blocked)
		release_held_spare();
	return 0;
}

int masks_change(int how, const signal_mask *set, signal_mask *old)
{
	return thread_signals.hidden ? change(how, set, old, 0)
	                             : (int)sys(rt_sigprocmask, how, set, old, sizeof *set);
}

OVERRIDE(int, pthread_sigmask, (int how, const sigset_t *set, sigset_t *old))
{
	if (!thread_signals.hidden)
		return NEXT_OF(pthread_sigmask)(how, set, old);
	return -change(how, mask_of(set), mask_of(old), LIBC_SIGNALS);
}

OVERRIDE(int, sigprocmask, (int how, const sigset_t *set, sigset_t *old))
{
	if (!thread_signals.hidden)
		return NEXT_OF(sigprocmask)(how, set, old);
	return (int)with_errno(change(how, mask_of(set), mask_of(old), LIBC_SIGNALS));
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

OVERRIDE(int, sighold, (int signal))
{
	return masks_change_one(SIG_BLOCK, signal, &(bool){false});
}

OVERRIDE(int, sigrelse, (int signal))
{
	return masks_change_one(SIG_UNBLOCK, signal, &(bool){false});
}

static int change_bsd(int how, int bits)
{
	signal_mask set = (unsigned)bits & ~LIBC_SIGNALS, old = 0;

	masks_change(how, &set, &old);
	return (int)old;
}

OVERRIDE(int, sigblock, (int bits))
{
	return change_bsd(SIG_BLOCK, bits);
}

OVERRIDE(int, sigsetmask, (int bits))
{
	return change_bsd(SIG_SETMASK, bits);
}

OVERRIDE(int, siggetmask, (void))
{
	return change_bsd(SIG_BLOCK, 0);
}

/* A saved mask is in the real form, unless the host filled it in or the thread has changed signals since. */
static void mend_saved_mask(const sigset_t *saved)
{
	int hidden = thread_signals.hidden;

	if (hidden && *mask_of(saved) & signal_bit(hidden))
		*mask_of(saved) = mask_to_real(mask_to_host(*mask_of(saved), false), hidden);
}

OVERRIDE(int, setcontext, (const ucontext_t *context))
{
	mend_saved_mask(&context->uc_sigmask);
	return NEXT_OF(setcontext)(context);
}

OVERRIDE(int, swapcontext, (ucontext_t * from, const ucontext_t *context))
{
	mend_saved_mask(&context->uc_sigmask);
	return NEXT_OF(swapcontext)(from, context);
}

static void mend_jump(struct __jmp_buf_tag *to)
{
	if (to->__mask_was_saved)
		mend_saved_mask((const sigset_t *)&to->__saved_mask);
}

OVERRIDE(void, siglongjmp, (struct __jmp_buf_tag * to, int value))
{
	mend_jump(to);
	NEXT_OF(siglongjmp)(to, value);
}

/* The check asks the kernel whether this is the alternate stack, and the kernel knows only ours. */
OVERRIDE(void, __longjmp_chk, (struct __jmp_buf_tag * to, int value))
{
	mend_jump(to);
	(deliver_is_on_host_stack() ? NEXT_OF(siglongjmp) : NEXT_OF(__longjmp_chk))(to, value);
}
