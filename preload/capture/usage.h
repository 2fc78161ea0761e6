/* Whether to record, and the figures in the dump's header that say how far to trust it.
 * Signals must be blocked, but for usage_is_recording. */
#ifndef SELFPROF_CAPTURE_USAGE_H
#define SELFPROF_CAPTURE_USAGE_H

#include "capture/thread.h"

/* The header is the control channel: only the dump's owner can write to it, and no thread need listen. */
static inline bool usage_is_recording(uint64_t now)
{
	const struct selfprof_dump_header *header = dump.header;
	uint32_t control = load_relaxed(header->control);

	if (control == SELFPROF_CONTROL_TIMED)
		return now >= header->from_ns && now < header->until_ns;
	return control == SELFPROF_CONTROL_STARTED;
}

/* For a new image: when its dump is made, and when the profiler is ready. The host's time counts from the
 * second, which returns the process's CPU clock. */
void usage_reset(uint64_t now, uint64_t cpu_ns);
uint64_t usage_start(void);

/* The CPU time of the children that the process has reaped, with theirs. */
uint64_t usage_of_children(void);

/* Brings the process's CPU time and last sign of life up to date. */
void usage_update(uint64_t now);

/* The same, if it has been a while or recording has just started or stopped. */
void usage_refresh(uint64_t now, bool recording);

/* How often recording has been seen to start or stop. */
unsigned usage_changes(void);

/* Adds a thread's share of the handler's cost. */
void usage_flush(struct thread *thread);

/* The service thread's CPU time is the profiler's, not the host's. */
void usage_add_service(uint64_t cpu_ns);

static inline void usage_count_lost(unsigned samples)
{
	if (!load_relaxed(dump.finished))
		add_atomic(dump.header->lost, samples);
}

#endif
