/* sigaction and its older relatives, and sigaltstack. */
#include "overrides/sigaction.h"

#include "overrides/override.h"
#include "signals/actions.h"
#include "signals/deliver.h"
#include "signals/masks.h"
#include "signals/migration.h"

static signal_mask interrupting; /* by siginterrupt */

int sigaction_as_host(int signal, const struct sigaction *action, struct sigaction *old)
{
	if (signal == signals.primary && load_acquire(signals.active) && action &&
	    action->sa_handler != SIG_DFL)
		signals_host_wants(signal);
	return actions_change(signal, action, old);
}

OVERRIDE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old))
{
	return sigaction_as_host(signal, action, old);
}

OVERRIDE(int, __sigaction, (int signal, const struct sigaction *action, struct sigaction *old))
{
	return sigaction_as_host(signal, action, old);
}

static sighandler_t set_handler(int signal, sighandler_t handler, int flags,
                                sighandler_t (*next)(int, sighandler_t))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;

	if (!load_acquire(signals.active) || handler == SIG_ERR ||
	    (signal != signals.primary && signal != signals.spare && !actions_is_steered(signal))) {
		return actions_unwrap(signal, next(signal, handler));
	}
	if (flags & SA_RESTART) {
		*mask_of(&action.sa_mask) = signal_bit(signal);
		action.sa_flags = interrupting & signal_bit(signal) ? 0 : flags;
	}
	return sigaction_as_host(signal, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
}

#define OVERRIDE_SIGNAL(name, flags)                                       \
	OVERRIDE(sighandler_t, name, (int number, sighandler_t handler))   \
	{                                                                  \
		return set_handler(number, handler, flags, NEXT_OF(name)); \
	}

OVERRIDE_SIGNAL(signal, SA_RESTART)
OVERRIDE_SIGNAL(bsd_signal, SA_RESTART)
OVERRIDE_SIGNAL(ssignal, SA_RESTART)
OVERRIDE_SIGNAL(sysv_signal, (int)(SA_RESETHAND | SA_NODEFER))
OVERRIDE_SIGNAL(__sysv_signal, (int)(SA_RESETHAND | SA_NODEFER))

OVERRIDE(int, sigignore, (int signal))
{
	return sigaction_as_host(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

OVERRIDE(int, siginterrupt, (int signal, int interrupt))
{
	struct sigaction action;

	if (signal >= 1 && signal <= 64)
		interrupting = (interrupting & ~signal_bit(signal)) | (interrupt ? signal_bit(signal) : 0);
	if (!actions_is_owned(signal) || sigaction_as_host(signal, NULL, &action) < 0)
		return NEXT_OF(siginterrupt)(signal, interrupt);
	action.sa_flags = (action.sa_flags & ~SA_RESTART) | (interrupt ? 0 : SA_RESTART);
	return sigaction_as_host(signal, &action, NULL);
}

OVERRIDE(sighandler_t, sigset, (int signal, sighandler_t handler))
{
	struct sigaction action = {.sa_handler = handler}, old;
	bool was_blocked;

	if (sigaction_as_host(signal, handler == SIG_HOLD ? NULL : &action, &old) < 0 ||
	    masks_change_one(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, signal, &was_blocked) < 0)
		return SIG_ERR;
	return was_blocked ? SIG_HOLD : old.sa_handler;
}

OVERRIDE(int, sigaltstack, (const stack_t *stack, stack_t *old))
{
	return this_thread ? (int)with_errno(deliver_change_stack(stack, old))
	                   : NEXT_OF(sigaltstack)(stack, old);
}
