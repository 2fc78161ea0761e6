/* sigaction and its older relatives. */
#include "host/actions.h"

#include "base/process.h"
#include "host/deliver.h"
#include "host/masks.h"
#include "host/override.h"
#include "host/signals.h"

#define SIGNALS 65
#define FLAG_RESTORER 0x04000000

static struct lock lock;
/* Whole for owned signals; the handler and flags for wrapped ones; our two bits of the mask for any. */
static struct host_action table[SIGNALS];
static signal_mask interrupting; /* by siginterrupt */
static void (*libc_restorer)(void);

/* Past any sanitizer, which would put its own handler in front of ours. */
static int real_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
	return NEXT_NAMED("__sigaction", __typeof__(&sigaction))(signal, action, old);
}

static bool is_function(void *handler)
{
	return handler != SIG_DFL && handler != SIG_IGN;
}

static signal_mask our_bits(void)
{
	return signals.primary_bit | signals.spare_bit;
}

bool actions_is_owned(int signal)
{
	return load_acquire(signals.active) &&
	       (signal == signals.spare ||
	        (signal == signals.primary && !load_acquire(signals.primary_released)));
}

static void install_ours(int signal, struct sigaction *old)
{
	/* Our own signals interrupt no call, so the host's choice can stand for its own. */
	bool restart = !is_function(table[signal].handler) || table[signal].flags & SA_RESTART;
	struct sigaction ours = {.sa_sigaction = signals_on_signal,
	                         .sa_flags = SA_SIGINFO | SA_ONSTACK | (restart ? SA_RESTART : 0)};

	*mask_of(&ours.sa_mask) = ~(signal_mask)0;
	real_sigaction(signal, &ours, old);
}

static struct host_action remember(const struct sigaction *action)
{
	signal_mask unblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);

	return (struct host_action){action->sa_handler, *mask_of(&action->sa_mask) & ~unblockable,
	                            action->sa_flags};
}

static struct sigaction recall(struct host_action host)
{
	struct sigaction action = {.sa_handler = host.handler, .sa_flags = host.flags};

	action.sa_restorer = host.flags & FLAG_RESTORER ? libc_restorer : NULL;
	*mask_of(&action.sa_mask) = host.mask;
	return action;
}

bool actions_take_over(int signal)
{
	struct sigaction old = {0};

	install_ours(signal, &old);
	table[signal] = remember(&old);
	return old.sa_handler != SIG_DFL;
}

/* The real form of an action for a signal that is not ours. A handler that asks for an alternate stack
 * would get ours, so it is reached through a wrapper that moves to the host's. */
static struct sigaction to_real(const struct sigaction *action)
{
	struct sigaction real = *action;
	signal_mask *mask = mask_of(&real.sa_mask);

	if (*mask & signals.primary_bit)
		*mask = mask_to_real(*mask,
		                     load_relaxed(signals.primary_wanted) ? signals.spare : signals.primary);
	if (is_function(action->sa_handler) && action->sa_flags & SA_ONSTACK) {
		real.sa_sigaction = deliver_wrapped;
		real.sa_flags |= SA_SIGINFO;
	}
	return real;
}

static void to_host(struct sigaction *real, struct host_action host)
{
	signal_mask *mask = mask_of(&real->sa_mask);

	if (*mask & our_bits() && host.mask & our_bits())
		*mask = (*mask & ~our_bits()) | (host.mask & our_bits());
	if (real->sa_sigaction == deliver_wrapped) {
		real->sa_handler = host.handler;
		real->sa_flags = (real->sa_flags & ~SA_SIGINFO) | (host.flags & SA_SIGINFO);
	}
}

void actions_release_primary(void)
{
	lock_take(&lock);
	if (!signals.primary_released) {
		struct sigaction host = recall(table[signals.primary]), real = to_real(&host);

		real_sigaction(signals.primary, &real, NULL);
		store_release(signals.primary_released, true);
	}
	lock_release(&lock);
}

void actions_revise_masks(void)
{
	lock_take(&lock);
	for (int signal = 1; signal < SIGNALS; signal++) {
		struct sigaction real;

		if (actions_is_owned(signal) || !(table[signal].mask & signals.primary_bit) ||
		    real_sigaction(signal, NULL, &real) < 0)
			continue;
		if (*mask_of(&real.sa_mask) & signals.spare_bit) {
			*mask_of(&real.sa_mask) =
				mask_to_real(*mask_of(&real.sa_mask) | signals.primary_bit, signals.spare);
			real_sigaction(signal, &real, NULL);
		}
	}
	lock_release(&lock);
}

struct host_action actions_for_delivery(int signal)
{
	if (!actions_is_owned(
		    signal)) /* a wrapped handler, which is called with three arguments whatever its flags */
		return (struct host_action){.handler = load_acquire(table[signal].handler)};
	lock_take(&lock);
	struct host_action action = table[signal];
	if (action.flags & SA_RESETHAND && is_function(action.handler))
		table[signal].handler = SIG_DFL;
	lock_release(&lock);
	return action;
}

static bool is_ignored(int signal)
{
	return actions_is_owned(signal) && load_relaxed(table[signal].handler) == SIG_IGN;
}

void actions_show_ignored(bool shown)
{
	const int owned[] = {signals.primary, signals.spare};

	for (size_t i = 0; i < COUNT_OF(owned); i++) {
		if (is_ignored(owned[i]) && shown)
			real_sigaction(owned[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
		else if (is_ignored(owned[i]))
			install_ours(owned[i], NULL);
	}
}

void actions_after_fork(void)
{
	lock = (struct lock){0};
}

/* False if the signal has just been released. */
static bool change_owned(int signal, const struct sigaction *action, struct sigaction *old)
{
	struct host_action wanted = action ? remember(action) : (struct host_action){0};
	struct sigaction real;
	signal_mask before = signals_block_all();

	lock_take(&lock);
	struct host_action was = table[signal];
	bool owned = actions_is_owned(signal);
	if (owned && action && (load_relaxed(config.halted) || process_is_ours())) {
		table[signal] = wanted;
		install_ours(signal, &real);
		libc_restorer = real.sa_restorer;
		table[signal].flags |= real.sa_flags & FLAG_RESTORER;
	} else if (owned && action) { /* the child of vfork has its own actions, and no events */
		real_sigaction(signal, action, NULL);
	}
	lock_release(&lock);
	signals_restore(before);
	if (owned && old)
		*old = recall(was);
	return owned;
}

int actions_change(int signal, const struct sigaction *action, struct sigaction *old)
{
	if (!load_acquire(signals.active) || signal < 1 || signal >= SIGNALS)
		return NEXT(sigaction)(signal, action, old);
	if (action && action->sa_handler != SIG_DFL)
		signals_host_wants(signal);
	if (actions_is_owned(signal) && change_owned(signal, action, old))
		return 0;

	struct host_action was = table[signal];
	struct sigaction real;
	if (action && (*mask_of(&action->sa_mask) & our_bits() || action->sa_flags & SA_ONSTACK)) {
		real = to_real(action);
		table[signal].mask = *mask_of(&action->sa_mask);
		/* Never a constant, which the wrapper could be about to call. */
		if (is_function(action->sa_handler) && action->sa_sigaction != deliver_wrapped) {
			table[signal].flags = action->sa_flags;
			store_release(table[signal].handler, action->sa_handler);
		}
		action = &real;
	}
	int result = NEXT(sigaction)(signal, action, old);
	if (result == 0 && old)
		to_host(old, was);
	return result;
}

OVERRIDE(int, sigaction, (int signal, const struct sigaction *action, struct sigaction *old))
{
	return actions_change(signal, action, old);
}

OVERRIDE(int, __sigaction, (int signal, const struct sigaction *action, struct sigaction *old))
{
	return actions_change(signal, action, old);
}

static sighandler_t set_handler(int signal, sighandler_t handler, int flags,
                                sighandler_t (*next)(int, sighandler_t))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;

	if (!load_acquire(signals.active) || handler == SIG_ERR ||
	    (signal != signals.primary && signal != signals.spare)) {
		sighandler_t was = next(signal, handler);

		return (void *)was == (void *)deliver_wrapped ? (sighandler_t)table[signal].handler : was;
	}
	if (flags & SA_RESTART) {
		*mask_of(&action.sa_mask) = signal_bit(signal);
		action.sa_flags = interrupting & signal_bit(signal) ? 0 : flags;
	}
	return actions_change(signal, &action, &old) < 0 ? SIG_ERR : old.sa_handler;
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
	return actions_change(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

OVERRIDE(int, siginterrupt, (int signal, int interrupt))
{
	struct sigaction action;

	if (load_acquire(signals.active) && (signal == signals.primary || signal == signals.spare))
		interrupting = (interrupting & ~signal_bit(signal)) | (interrupt ? signal_bit(signal) : 0);
	if (!actions_is_owned(signal) || actions_change(signal, NULL, &action) < 0)
		return NEXT_OF(siginterrupt)(signal, interrupt);
	action.sa_flags = (action.sa_flags & ~SA_RESTART) | (interrupt ? 0 : SA_RESTART);
	return actions_change(signal, &action, NULL);
}

OVERRIDE(sighandler_t, sigset, (int signal, sighandler_t handler))
{
	struct sigaction action = {.sa_handler = handler}, old;
	bool was_blocked;

	if (actions_change(signal, handler == SIG_HOLD ? NULL : &action, &old) < 0 ||
	    masks_change_one(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, signal, &was_blocked) < 0)
		return SIG_ERR;
	return was_blocked ? SIG_HOLD : old.sa_handler;
}
