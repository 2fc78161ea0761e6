/* Keeps the table of the host's actions, and installs the real ones. */
#include "signals/actions.h"

#include "common/base/process.h"
#include "signals/next.h"
#include "signals/sharing.h"

#define SIGNALS 65
#define FLAG_RESTORER 0x04000000
/* What is commonly sent to a process as a whole. The real-time signals come after libc's two. */
#define STEERED                                                                                  \
	(signal_bit(SIGHUP) | signal_bit(SIGINT) | signal_bit(SIGQUIT) | signal_bit(SIGUSR1) |   \
	 signal_bit(SIGUSR2) | signal_bit(SIGALRM) | signal_bit(SIGTERM) | signal_bit(SIGCHLD) | \
	 signal_bit(SIGCONT) | signal_bit(SIGTSTP) | signal_bit(SIGWINCH) | ~(signal_bit(34) - 1))

static struct lock lock;
/* Whole for owned signals; the handler and flags for wrapped ones; our two bits of the mask for any. */
static struct host_action table[SIGNALS];
static handler_function *our_handler, *our_wrapper;
static void (*libc_restorer)(void);
static bool has_threads;
/* The host's changes to a signal's action wait for our holds on it, and a hold gives way to them. */
static struct {
	int changes, holds;
	bool was_sent;
} in_progress[SIGNALS];

/* Past any sanitizer, which would put its own handler in front of ours. */
static int real_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
	return NEXT_AS(__sigaction, __typeof__(&sigaction))(signal, action, old);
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

bool actions_is_steered(int signal)
{
	return load_relaxed(has_threads) && signal >= 1 && signal < SIGNALS && STEERED & signal_bit(signal);
}

static bool wants_wrapper(int signal, const struct sigaction *action)
{
	return is_function(action->sa_handler) &&
	       (action->sa_flags & SA_ONSTACK || actions_is_steered(signal));
}

static void install_ours(int signal, struct sigaction *old)
{
	/* Our own signals interrupt no call, so the host's choice can stand for its own. */
	bool restart = !is_function(table[signal].handler) || table[signal].flags & SA_RESTART;
	struct sigaction ours = {.sa_sigaction = our_handler,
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

static bool take_over(int signal)
{
	struct sigaction old = {0};

	install_ours(signal, &old);
	table[signal] = remember(&old);
	return old.sa_handler != SIG_DFL;
}

bool actions_start(handler_function *ours, handler_function *wrapper)
{
	our_handler = ours;
	our_wrapper = wrapper;
	take_over(signals.spare);
	return take_over(signals.primary);
}

/* The real form of an action for a signal that is not ours. A handler that asks for an alternate stack
 * would get ours, so it is reached through a wrapper that moves to the host's. */
static struct sigaction to_real(const struct sigaction *action, bool wrapped)
{
	struct sigaction real = *action;
	signal_mask *mask = mask_of(&real.sa_mask);

	if (*mask & signals.primary_bit)
		*mask = mask_to_real(*mask,
		                     load_relaxed(signals.primary_wanted) ? signals.spare : signals.primary);
	if (wrapped) {
		real.sa_sigaction = our_wrapper;
		real.sa_flags |= SA_SIGINFO;
	}
	return real;
}

static void to_host(struct sigaction *real, struct host_action host)
{
	signal_mask *mask = mask_of(&real->sa_mask);

	if (*mask & our_bits() && host.mask & our_bits())
		*mask = (*mask & ~our_bits()) | (host.mask & our_bits());
	if (real->sa_sigaction == our_wrapper) {
		real->sa_handler = host.handler;
		real->sa_flags = (real->sa_flags & ~SA_SIGINFO) | (host.flags & SA_SIGINFO);
	} else if (real->sa_handler == SIG_DFL && host.flags & SA_RESETHAND &&
	           (real->sa_flags & ~FLAG_RESTORER) == ((host.flags & ~FLAG_RESTORER) | SA_SIGINFO)) {
		real->sa_flags &= host.flags | ~SA_SIGINFO; /* a one-shot wrapper leaves its flags behind */
	}
}

void *actions_unwrap(int signal, void *handler)
{
	return handler && handler == (void *)our_wrapper ? load_acquire(table[signal].handler) : handler;
}

/* The handler comes here, so the system call is made directly. Our own action has libc's way back. */
void actions_release_primary(void)
{
	lock_take(&lock);
	if (!signals.primary_released) {
		struct sigaction host = recall(table[signals.primary]);
		struct sigaction real = to_real(&host, wants_wrapper(signals.primary, &host));
		struct kernel_action action = {0};

		sys(rt_sigaction, signals.primary, NULL, &action, sizeof(signal_mask));
		action = (struct kernel_action){real.sa_handler,
		                                (unsigned)real.sa_flags | (action.flags & FLAG_RESTORER),
		                                action.restorer, *mask_of(&real.sa_mask)};
		sys(rt_sigaction, signals.primary, &action, NULL, sizeof(signal_mask));
		store_release(signals.primary_released, true);
	}
	lock_release(&lock);
}

void actions_revise_masks(void)
{
	lock_take(&lock);
	for (int signal = 1; signal < SIGNALS; signal++) {
		struct kernel_action real = {0};

		if (actions_is_owned(signal) || !(table[signal].mask & signals.primary_bit) ||
		    sys(rt_sigaction, signal, NULL, &real, sizeof(signal_mask)) < 0 ||
		    !(real.mask & signals.spare_bit))
			continue;
		real.mask = mask_to_real(real.mask | signals.primary_bit, signals.spare);
		sys(rt_sigaction, signal, &real, NULL, sizeof(signal_mask));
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

struct host_action actions_in_force(int signal, bool *wrapped)
{
	struct kernel_action real = {0};

	sys(rt_sigaction, signal, NULL, &real, sizeof(signal_mask));
	bool owned = (void *)real.handler == (void *)our_handler;
	void *handler = owned ? load_relaxed(table[signal].handler) : (void *)real.handler;
	*wrapped = owned || (void *)real.handler == (void *)our_wrapper;
	return (struct host_action){is_function(handler) ? handler : NULL, real.mask, (int)real.flags};
}

bool actions_handle_spare(void)
{
	return is_function(load_relaxed(table[signals.spare].handler));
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
	if (has_threads)
		memset(in_progress, 0, sizeof in_progress);
}

/* Reads the real action. Whatever it returns, let_go must follow. */
static bool hold(int signal, struct kernel_action *real)
{
	add_atomic(in_progress[signal].holds, 1);
	return load_ordered(in_progress[signal].changes) <= 0 &&
	       sys(rt_sigaction, signal, NULL, real, sizeof(signal_mask)) == 0;
}

static void let_go(int signal)
{
	add_atomic(in_progress[signal].holds, -1);
}

static void install_wrapper(int signal, struct kernel_action real)
{
	real.handler = (void (*)(int))(void (*)(void))our_wrapper;
	real.flags |= SA_SIGINFO;
	sys(rt_sigaction, signal, &real, NULL, sizeof(signal_mask));
}

void actions_expect_threads(void)
{
	if (load_relaxed(has_threads) || swap_atomic(has_threads, true))
		return;

	signal_mask before = signals_block_all();
	for (signal_mask left = STEERED; left; left &= left - 1) {
		int signal = __builtin_ctzll(left) + 1;
		struct kernel_action real = {0};

		/* One that asks for an alternate stack is ours, is wrapped already, or was set past libc. */
		if (hold(signal, &real) && is_function(real.handler) && !(real.flags & SA_ONSTACK) &&
		    (void *)real.handler != (void *)our_wrapper) {
			table[signal].flags = (int)real.flags;
			store_release(table[signal].handler, (void *)real.handler);
			install_wrapper(signal, real);
		}
		let_go(signal);
	}
	signals_restore(before);
}

bool actions_send_to_wrapper(pid_t tid, int signal, const siginfo_t *info)
{
	const unsigned long one_shot = SA_RESETHAND | SA_SIGINFO;
	struct kernel_action real = {0};
	bool held = hold(signal, &real);
	bool was_reset = held && real.handler == SIG_DFL && (real.flags & one_shot) == one_shot;

	if (was_reset)
		install_wrapper(signal, real);
	bool sent = held && (was_reset || (void *)real.handler == (void *)our_wrapper) &&
	            sys(rt_tgsigqueueinfo, process.pid, tid, signal, info) == 0;
	if (sent)
		store_relaxed(in_progress[signal].was_sent, true);
	else if (was_reset)
		sys(rt_sigaction, signal, &real, NULL, sizeof(signal_mask));
	let_go(signal);
	return sent;
}

static void begin_change(int signal)
{
	add_atomic(in_progress[signal].changes, 1);
	while (load_ordered(in_progress[signal].holds))
		pause_briefly();
	/* The return from a system call delivers what was sent on, while the old action still stands. */
	if (load_relaxed(in_progress[signal].was_sent) && !load_relaxed(profiler.halted))
		sys_getpid();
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
	if (owned && action && (load_relaxed(profiler.halted) || process_is_ours())) {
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
	if (actions_is_owned(signal) && change_owned(signal, action, old))
		return 0;

	if (action)
		begin_change(signal);

	struct host_action was = table[signal];
	struct sigaction real;
	/* The child of vfork has its own actions, but its parent's table. */
	bool wrapped = action && wants_wrapper(signal, action) &&
	               (load_relaxed(profiler.halted) || process_is_ours());
	if (wrapped || (action && *mask_of(&action->sa_mask) & our_bits())) {
		real = to_real(action, wrapped);
		table[signal].mask = *mask_of(&action->sa_mask);
		if (wrapped && action->sa_sigaction != our_wrapper) {
			table[signal].flags = action->sa_flags;
			store_release(table[signal].handler, action->sa_handler);
		}
		action = &real;
	}
	int result = NEXT(sigaction)(signal, action, old);
	if (action)
		add_atomic(in_progress[signal].changes, -1);
	if (result == 0 && old)
		to_host(old, was);
	return result;
}
