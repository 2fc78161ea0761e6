/* The functions of selfprof/profile.h, but for labels. */
#include <errno.h>
#include <selfprof/profile.h>

#include "capture/capture.h"
#include "capture/profiler.h"
#include "capture/usage.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/folder.h"
#include "common/dump/snapshot.h"
#include "lifecycle/copies.h"
#include "lifecycle/run.h"
#include "lifecycle/start.h"
#include "sources/registry.h"

static bool is_ours(void)
{
	return profiler_is_on() && process_is_ours();
}

/* The caller's own events change at once. Other threads notice at their next sample or tick. */
static void apply(void)
{
	signal_mask before = signals_block_all();
	uint64_t now = clock_now();

	if (this_thread && !this_thread->ended)
		sources_update(this_thread, usage_is_recording(now), now);
	usage_update(now);
	sources_flush(false);
	signals_restore(before);
}

static int control(enum selfprof_dump_control wanted)
{
	if (!is_ours())
		return -ESHUTDOWN;
	/* A rotation may copy the old value into the next header meanwhile. */
	for (uint32_t generation = 0; generation != load_ordered(dump.generation);) {
		generation = load_ordered(dump.generation);
		swap_atomic(dump.header->control, wanted);
	}
	apply();
	return 0;
}

int selfprof_start(void)
{
	PASS_TO_COPY_IN_CHARGE(selfprof_start);
	int error = profiler_start();

	return error < 0 ? error : control(SELFPROF_CONTROL_STARTED);
}

int selfprof_stop(void)
{
	PASS_TO_COPY_IN_CHARGE(selfprof_stop);
	profiler_start_if_preloaded();
	return is_ours() ? control(SELFPROF_CONTROL_STOPPED) : 0;
}

int selfprof_status(void)
{
	PASS_TO_COPY_IN_CHARGE(selfprof_status);
	if (!is_ours())
		return SELFPROF_STATUS_OFF;
	return usage_is_recording(clock_now()) ? SELFPROF_STATUS_RECORDING : SELFPROF_STATUS_PAUSED;
}

int selfprof_set_frequency(unsigned hertz)
{
	PASS_TO_COPY_IN_CHARGE(selfprof_set_frequency, hertz);
	if (hertz < 1 || hertz > HIGHEST_FREQUENCY)
		return -ERANGE;
	profiler_start_if_preloaded();
	store_relaxed(events.chosen_frequency, hertz);
	if (!is_ours())
		return 0;
	if (events.clock < 0)
		return -ENOENT;
	store_relaxed(events.all[events.clock].period, settings_clock_period(hertz));
	apply();
	return 0;
}

int selfprof_mark(const char *name)
{
	PASS_TO_COPY_IN_CHARGE(selfprof_mark, name);
	struct thread *thread = this_thread;

	if (!name)
		return -EINVAL;
	if (!thread || thread->ended || !is_ours() || !usage_is_recording(clock_now()))
		return 0;

	signal_mask before = signals_block_all();
	bool stored = capture_mark(thread, clock_now(), name);
	signals_restore(before);
	return stored ? 0 : -ENOSPC;
}

int selfprof_snapshot(const char *folder)
{
	PASS_TO_COPY_IN_CHARGE(selfprof_snapshot, folder);
	char paths[2][DUMP_PATH_MAX], copy[PATH_MAX];

	if (!folder || !*folder)
		return -EINVAL;
	if (!is_ours())
		return -ESHUTDOWN;
	int error = least(folder_make(folder), 0);
	signal_mask before = signals_block_all();
	usage_update(clock_now());
	dump_latest_paths(paths);
	signals_restore(before);

	for (int i = 0; i < 2 && error == 0; i++) {
		text_format(copy, sizeof copy, "%s/%s", folder, text_base_name(paths[i]));
		error = paths[i][0] ? snapshot_copy(paths[i], copy) : 0;
		error = error == -ENOENT && i == 0 ? 0 : error; /* the flight recorder has moved on */
	}
	return error;
}
