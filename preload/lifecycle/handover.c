/* A new program inherits the signal mask, ignored signals and pending ones, and a pending overflow signal
 * would end it. */
#include "lifecycle/handover.h"

#include <errno.h>

#include "lifecycle/finish.h"
#include "signals/actions.h"
#include "signals/sharing.h"

struct handover handover_begin(bool replaces)
{
	struct handover handover = {0};

	if (!load_acquire(signals.active))
		return handover;
	handover.mask = signals_block_all();
	handover.changed = true;
	handover.ends_image = replaces && profiler_is_on() && process_is_ours();
	if (handover.ends_image)
		profiler_before_exec();
	actions_show_ignored(true);
	signals_restore(mask_seen_by_host(handover.mask));
	return handover;
}

long handover_end(const struct handover *handover, long result)
{
	int saved_errno = errno;

	if (!handover->changed)
		return result;
	signals_block_all();
	actions_show_ignored(false);
	if (handover->ends_image)
		profiler_after_failed_exec();
	signals_restore(thread_signals.sampled_with ? mask_to_real(mask_to_host(handover->mask, false),
	                                                           thread_signals.sampled_with)
	                                            : handover->mask);
	errno = saved_errno;
	return result;
}
