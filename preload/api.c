/* The functions of selfprof/profile.h, but for labels. */
#include <errno.h>
#include <selfprof/profile.h>

#include "base/process.h"
#include "base/snapshot.h"
#include "base/text.h"
#include "profiler.h"
#include "run.h"
#include "sample/records.h"
#include "sample/sources.h"
#include "sample/usage.h"
#include "service/counters.h"

static bool is_ours(void)
{
	return profiler_is_on() && process_is_ours();
}

/* The caller's own events change at once. Other threads notice at their next sample or tick. */
static void apply(void)
{
	signal_mask before = signals_block_all();
	uint64_t now = clock_now();
	struct writer spare = {0};

	if (this_thread && !this_thread->ended)
		sources_update(this_thread, usage_is_recording(now), now);
	usage_update(now);
	counters_read_at_change(this_thread ? &this_thread->writer : &spare, now);
	writer_release(&spare);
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
	int error = profiler_start();

	return error < 0 ? error : control(SELFPROF_CONTROL_STARTED);
}

int selfprof_stop(void)
{
	profiler_start_if_preloaded();
	return is_ours() ? control(SELFPROF_CONTROL_STOPPED) : 0;
}

int selfprof_status(void)
{
	if (!is_ours())
		return SELFPROF_STATUS_OFF;
	return usage_is_recording(clock_now()) ? SELFPROF_STATUS_RECORDING : SELFPROF_STATUS_PAUSED;
}

int selfprof_set_frequency(unsigned hertz)
{
	if (hertz < 1 || hertz > HIGHEST_FREQUENCY)
		return -ERANGE;
	profiler_start_if_preloaded();
	store_relaxed(config.chosen_frequency, hertz);
	if (!is_ours())
		return 0;
	if (config.clock < 0)
		return -ENOENT;
	store_relaxed(config.events[config.clock].period, config_clock_period(hertz));
	apply();
	return 0;
}

int selfprof_mark(const char *name)
{
	struct thread *thread = this_thread;

	if (!name)
		return -EINVAL;
	if (!thread || thread->ended || !is_ours() || !usage_is_recording(clock_now()))
		return 0;

	signal_mask before = signals_block_all();
	uint64_t now = clock_now();
	bool stored = false;
	for (int tries = 0; !stored && tries < 3 && (!tries || writer_is_behind(&thread->writer)); tries++) {
		records_begin(&thread->writer, now);
		stored = records_mark(&thread->writer, thread, now, name);
	}
	signals_restore(before);
	return stored ? 0 : -ENOSPC;
}

int selfprof_snapshot(const char *folder)
{
	char paths[2][DUMP_PATH_MAX], copy[PATH_MAX];

	if (!folder || !*folder)
		return -EINVAL;
	if (!is_ours())
		return -ESHUTDOWN;
	int error = run_make_folder(folder);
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
