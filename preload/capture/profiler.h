/* What was asked of the profiler in this process image, and what state it is in. */
#ifndef SELFPROF_CAPTURE_PROFILER_H
#define SELFPROF_CAPTURE_PROFILER_H

#include "common/dump/file.h"
#include "common/settings/settings.h"

/* Read before the first thread is sampled, and never changed after. */
extern struct settings settings;

enum profiler_state { PROFILER_UNDECIDED, PROFILER_STARTING, PROFILER_OFF, PROFILER_ON };

extern struct profiler {
	enum profiler_state state;
	bool has_own_filter; /* the host installed a seccomp filter, which was checked only for what sampling
	                        needs */
	bool perf_forbidden; /* a filter would punish perf_event_open */
	bool halted;         /* one would punish anything: no more system calls */
	/* Then the library stays on the host's stacks. If valgrind resumes a thread on any other, it
	 * overlooks the thread's next large frame, and reports each use of that as an error. */
	bool under_valgrind;
} profiler;

#define SANDBOX_FORBIDS_PERF "a seccomp filter ends any process that calls perf_event_open; allow that call"

/* Whether there is a dump to write to. The child of vfork sees its parent's answer. */
static inline bool profiler_is_on(void)
{
	return load_acquire(profiler.state) == PROFILER_ON && !load_relaxed(profiler.halted) &&
	       !load_relaxed(dump.finished);
}

static inline bool settings_lack(enum facility facility)
{
	return settings.without >> facility & 1;
}

#endif
