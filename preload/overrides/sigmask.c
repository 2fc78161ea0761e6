/* Every way that libc has to set the signal mask, for good or for a jump. */
#include <setjmp.h>

#include "overrides/override.h"
#include "signals/deliver.h"
#include "signals/masks.h"
#include "signals/sharing.h"

static int change_as_libc(int how, const sigset_t *set, sigset_t *old)
{
	signal_mask wished = set ? *mask_of(set) & ~LIBC_SIGNALS : 0;

	return masks_change(how, set ? &wished : NULL, mask_of(old));
}

OVERRIDE(int, pthread_sigmask, (int how, const sigset_t *set, sigset_t *old))
{
	if (!thread_signals.sampled_with)
		return NEXT_OF(pthread_sigmask)(how, set, old);
	return -change_as_libc(how, set, old);
}

OVERRIDE(int, sigprocmask, (int how, const sigset_t *set, sigset_t *old))
{
	if (!thread_signals.sampled_with)
		return NEXT_OF(sigprocmask)(how, set, old);
	return (int)with_errno(change_as_libc(how, set, old));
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

OVERRIDE(int, setcontext, (const ucontext_t *context))
{
	masks_before_jump(&context->uc_sigmask);
	return NEXT_OF(setcontext)(context);
}

OVERRIDE(int, swapcontext, (ucontext_t * from, const ucontext_t *context))
{
	masks_before_jump(&context->uc_sigmask);
	return NEXT_OF(swapcontext)(from, context);
}

static void mend_jump(struct __jmp_buf_tag *to)
{
	if (to->__mask_was_saved)
		masks_before_jump((const sigset_t *)&to->__saved_mask);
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
