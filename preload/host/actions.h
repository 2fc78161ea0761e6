/* The host's signal actions, where the real ones differ from them. */
#ifndef SELFPROF_HOST_ACTIONS_H
#define SELFPROF_HOST_ACTIONS_H

#include "base/lock.h"

struct host_action {
	void *handler;
	signal_mask mask;
	int flags;
};

/* sigaction, as the host sees it. */
int actions_change(int signal, const struct sigaction *action, struct sigaction *old);

/* Whether the real action is ours and the host's is only remembered. */
bool actions_is_owned(int signal);

/* These need signals blocked. */

/* Installs the real handler, and says whether the host had an action of its own. */
bool actions_take_over(int signal);
void actions_release_primary(void);

/* Puts the masks of the host's handlers right, once the primary is no longer hidden. */
void actions_revise_masks(void);

/* The host's action for a signal that is being delivered, which resets a one-shot action. */
struct host_action actions_for_delivery(int signal);

/* Really ignores the owned signals that the host ignores, so that a new program inherits that; or takes it
 * back. */
void actions_show_ignored(bool shown);

void actions_after_fork(void);

#endif
