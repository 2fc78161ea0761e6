/* The host's signal actions, where the real ones differ from them. */
#ifndef SELFPROF_SIGNALS_ACTIONS_H
#define SELFPROF_SIGNALS_ACTIONS_H

#include "common/base/lock.h"

struct host_action {
	void *handler;
	signal_mask mask;
	int flags;
};

typedef void handler_function(int, siginfo_t *, void *);

/* sigaction, as the host sees it, but for its effect on the primary: see signals_host_wants. */
int actions_change(int signal, const struct sigaction *action, struct sigaction *old);

/* The host's handler, given the real one that libc's signal() has returned. */
void *actions_unwrap(int signal, void *handler);

/* Whether the real action is ours and the host's is only remembered. */
bool actions_is_owned(int signal);

/* Whether the host has a handler for the spare. */
bool actions_handle_spare(void);

/* The host's action as the kernel would follow it, or NULL for a handler if it has none. `wrapped` says
 * whether we learn of each delivery. Safe in a signal handler. */
struct host_action actions_in_force(int signal, bool *wrapped);

/* Whether the signal's handler is wrapped for the sake of steering.h. */
bool actions_is_steered(int signal);

/* Wraps those handlers from now on. Before a second thread starts. */
void actions_expect_threads(void);

/* These need signals blocked. */

/* Has another thread take a signal that has reached the wrapper on this one. False if the host has changed
 * the action meanwhile, since the signal might then end the process. */
bool actions_send_to_wrapper(pid_t tid, int signal, const siginfo_t *info);

/* Installs `ours` for both signals, and says whether the host had an action for the primary. `wrapper` will
 * stand in for any handler of the host's that asks for an alternate stack, or whose signal is steered. */
bool actions_start(handler_function *ours, handler_function *wrapper);
void actions_release_primary(void);

/* Puts the masks of the host's handlers right, once the primary can really be blocked. */
void actions_revise_masks(void);

/* The host's action for a signal that is being delivered, which resets a one-shot action. */
struct host_action actions_for_delivery(int signal);

/* Really ignores the owned signals that the host ignores, so that a new program inherits that; or takes it
 * back. */
void actions_show_ignored(bool shown);

void actions_after_fork(void);

#endif
