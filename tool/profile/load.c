/* Reads dumps one at a time, in order of their start, into one profile on one time axis. */
#include "base/cli.h"
#include "base/terminal.h"
#include "base/time_sort.h"
#include "common/dump/folder.h"
#include "dump/sealers.h"
#include "profile/deadlocks.h"
#include "profile/heap_ledger.h"
#include "profile/loading.h"
#include "profile/lock_evidence.h"
#include "profile/name_warnings.h"
#include "profile/namesakes.h"
#include "profile/scripts.h"
#include "symbols/symbols.h"
#include <string.h>

/* Two readings of a host's two clocks differ by less than this. */
#define CLOCK_JITTER_NS INT64_C(20000000)

struct dump_candidate {
	const char *path;
	struct selfprof_dump_header header;
	uint64_t to_realtime_ns; /* added to the dump's times */
};

struct loader {
	struct profile *profile;
	const struct profile_options *options;
	const char *const *inputs;
	struct process_joiner *joiner;
	struct lock_evidence *locks;
	struct heap_ledger *heap;
	GHashTable *counters; /* name -> index */
	GPtrArray *failures;  /* messages */
};

static bool is_named(const struct loader *loader, const char *path)
{
	return loader->inputs && g_strv_contains(loader->inputs, path);
}

/* In a folder that is being written, dumps are born and deleted all the time. */
static void note_failure(struct loader *loader, const char *path, GError *error, bool alone)
{
	if (error->code == DUMP_ERROR_BAD || alone || is_named(loader, path))
		g_ptr_array_add(loader->failures, g_strdup(error->message));
	g_error_free(error);
}

/* Of copies of one dump, the fullest comes first. */
static int compare_candidates(const void *left, const void *right)
{
	const struct dump_candidate *a = left, *b = right;
	const uint64_t keys[][2] = {
		{a->header.image_start_ns + a->to_realtime_ns, b->header.image_start_ns + b->to_realtime_ns},
		{a->header.pid, b->header.pid},
		{a->header.sequence, b->header.sequence},
		{b->header.last_ns, a->header.last_ns},
		{a->header.state == SELFPROF_DUMP_SNAPSHOT, b->header.state == SELFPROF_DUMP_SNAPSHOT},
		{b->header.seal_size, a->header.seal_size},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (keys[i][0] != keys[i][1])
			return COMPARE(keys[i][0], keys[i][1]);
	return strcmp(a->path, b->path);
}

/* Hosts are aligned by the real-time clock. Dumps of one host share one offset, so that their order is
 * exactly that of its monotonic clock. */
static void align_and_sort(GArray *candidates)
{
	g_array_sort(candidates, compare_candidates);
	for (guint i = 0; i < candidates->len; i++) {
		struct dump_candidate *dump = &g_array_index(candidates, struct dump_candidate, i);
		const struct dump_candidate *before = i ? dump - 1 : NULL;

		dump->to_realtime_ns = dump->header.start_realtime_ns - dump->header.start_ns;
		if (!before || before->header.run_id != dump->header.run_id)
			continue;
		if (dump->to_realtime_ns - before->to_realtime_ns + CLOCK_JITTER_NS < 2 * CLOCK_JITTER_NS ||
		    (before->header.pid == dump->header.pid &&
		     before->header.sequence != dump->header.sequence &&
		     before->header.image_start_ns == dump->header.image_start_ns))
			dump->to_realtime_ns = before->to_realtime_ns;
	}
	g_array_sort(candidates, compare_candidates);
}

/* A run's start time may have been inherited from another host, where it means nothing; so it is taken
 * from a first process, where there is one. */
static uint64_t origin_of(const GArray *candidates)
{
	uint64_t earliest_ns = UINT64_MAX, by_first_ns = UINT64_MAX, by_any_ns = UINT64_MAX;

	for (guint i = 0; i < candidates->len; i++) {
		const struct dump_candidate *dump = &g_array_index(candidates, struct dump_candidate, i);
		uint64_t run_ns =
			MIN(dump->header.run_start_ns, dump->header.start_ns) + dump->to_realtime_ns;

		earliest_ns = MIN(earliest_ns, dump->header.start_ns + dump->to_realtime_ns);
		by_any_ns = MIN(by_any_ns, run_ns);
		if (dump->header.flags & SELFPROF_DUMP_FIRST)
			by_first_ns = MIN(by_first_ns, run_ns);
	}
	return MIN(earliest_ns, by_first_ns != UINT64_MAX ? by_first_ns : by_any_ns);
}

static uint32_t counter_index(struct loader *loader, const struct dump_counter *raw)
{
	struct profile *profile = loader->profile;
	const char *name = profile_text(profile, raw->name);
	uint32_t index = index_find(loader->counters, name);

	if (index == INDEX_MISSING)
		index = index_store(loader->counters, name,
		                    ARRAY_ADD(profile->counters, profile->counter_count,
		                              (struct profile_counter){name, raw->unit, 0, 0}));
	profile->counters[index].flags |= raw->flags;
	profile->counters[index].interval_ns = MAX(profile->counters[index].interval_ns, raw->interval_ns);
	return index;
}

static uint64_t scaled_count(const struct dump_reading *reading)
{
	if (!reading->running_ns || reading->running_ns >= reading->enabled_ns)
		return reading->count;
	return MIN((double)reading->count * reading->enabled_ns / reading->running_ns + 0.5, 0x1p62);
}

static void merge_timeline(struct loader *loader, const struct merge *merge, const uint32_t *threads)
{
	struct profile *profile = merge->profile;
	const struct dump *dump = merge->dump;
	struct profile_process *process = &profile->processes[merge->process];
	uint32_t counters[SELFPROF_DUMP_MAX_COUNTERS];

	for (size_t i = 0; i < SELFPROF_DUMP_MAX_COUNTERS; i++)
		counters[i] =
			dump->counters[i].name ? counter_index(loader, &dump->counters[i]) : PROFILE_NONE;
	for (size_t i = 0; i < dump->reading_count; i++) {
		const struct dump_reading *raw = &dump->readings[i];
		struct profile_reading reading = {merge_time(merge, raw->time_ns),
		                                  0,
		                                  scaled_count(raw),
		                                  raw->enabled_ns,
		                                  raw->running_ns,
		                                  counters[raw->counter],
		                                  merge->process};

		ARRAY_ADD(profile->readings, profile->reading_count, reading);
		process->end_ns = MAX(process->end_ns, reading.time_ns);
	}
	for (size_t i = 0; i < dump->mark_count; i++) {
		const struct dump_mark *raw = &dump->marks[i];
		struct mark mark = {merge_time(merge, raw->time_ns), profile_text(profile, raw->name),
		                    merge->process,
		                    raw->thread == DUMP_NONE ? PROFILE_NONE : threads[raw->thread]};

		ARRAY_ADD(profile->marks, profile->mark_count, mark);
		process->end_ns = MAX(process->end_ns, mark.time_ns);
	}
	for (size_t i = 0; i < dump->unreached_count; i++)
		profile_add_sentence(profile, profile->unreached, dump->unreached[i]);
	for (size_t i = 0; i < dump->note_count; i++)
		profile_add_sentence(profile, profile->notes, dump->notes[i]);
}

static void note_full_disk(struct profile *profile, const struct dump *dump)
{
	g_autofree char *folder = g_path_get_dirname(dump->path);
	g_autofree char *mark = g_strdup_printf("%s/" FOLDER_FULL_MARK, folder, dump->header.run_id);

	if (g_file_test(mark, G_FILE_TEST_EXISTS))
		profile_add_sentence(profile, profile->notes,
		                     "Some processes were not recorded, because the disk was nearly full.");
}

static void merge_dump(struct loader *loader, const struct dump *dump, int64_t shift_ns)
{
	struct profile *profile = loader->profile;
	struct merge merge = {profile, dump, PROFILE_NONE, shift_ns, loader->locks, loader->heap};
	g_autofree uint32_t *threads = joiner_add(loader->joiner, &merge);

	merge_samples(&merge, threads);
	heap_ledger_end_dump(&merge, threads);
	merge_timeline(loader, &merge, threads);
	if (dump->header.flags & SELFPROF_DUMP_FIRST)
		note_full_disk(profile, dump);
	ARRAY_ADD(profile->inputs, profile->input_count,
	          (struct input){profile_text(profile, dump->path), merge.process, dump->header.sequence,
	                         dump->file_size, dump->sample_count, dump->seal != NULL, dump->live,
	                         dump->damage != NULL});
	for (guint i = 0; i < dump->unknowns->len; i++)
		profile_add_sentence(profile, profile->unknowns, dump->unknowns->pdata[i]);
	if (dump->damage) {
		g_autofree char *warning =
			g_strdup_printf("%s %s; what is whole in it is used", dump->path, dump->damage);

		profile_add_sentence(profile, profile->warnings, warning);
	}
}

static void load_candidate(struct loader *loader, const struct dump_candidate *candidate, bool alone)
{
	GError *error = NULL;
	struct dump *dump = dump_read(candidate->path, &error);

	if (!dump)
		note_failure(loader, candidate->path, error, alone);
	else if (dump->corrupt && !loader->options->salvage)
		g_ptr_array_add(
			loader->failures,
			g_strdup_printf("%s %s; copy it again, or read what is whole in it with --salvage",
		                        dump->path, dump->damage));
	else if (!joiner_has(loader->joiner, dump))
		merge_dump(loader, dump, candidate->to_realtime_ns - loader->profile->start_realtime_ns);
	dump_free(dump);
}

static int compare_marks(const void *a, const void *b, void *unused)
{
	(void)unused;
	return COMPARE(((const struct mark *)a)->time_ns, ((const struct mark *)b)->time_ns);
}

static int compare_readings(const void *a, const void *b, void *unused)
{
	(void)unused;
	return COMPARE(((const struct profile_reading *)a)->time_ns,
	               ((const struct profile_reading *)b)->time_ns);
}

static void measure_spans(struct profile *profile)
{
	g_autoptr(GHashTable) latest = index_map_new();

	for (size_t i = 0; i < profile->reading_count; i++) {
		struct profile_reading *reading = &profile->readings[i];
		uint64_t key = index_pair(reading->process, reading->counter);
		uint32_t before = index_map_get(latest, key);

		if (before != INDEX_MISSING)
			reading->span_ns = reading->time_ns - profile->readings[before].time_ns;
		else if (reading->enabled_ns ||
		         reading->value) /* the first reading is in a dump that is gone */
			reading->span_ns = subtract_or_zero(reading->time_ns,
			                                    profile->processes[reading->process].start_ns);
		index_map_put(latest, key, i);
	}
}

static void warn_of_unknowns(struct profile *profile)
{
	enum { MOST_SHOWN = 12 };
	g_autoptr(GString) text = g_string_new("left out, as this selfprof does not know them: ");
	const GPtrArray *unknowns = profile->unknowns;

	if (!unknowns->len)
		return;
	for (guint i = 0; i < MIN(unknowns->len, MOST_SHOWN); i++)
		g_string_append_printf(text, "%s; ", (const char *)unknowns->pdata[i]);
	g_string_append_printf(text, "%suse a newer selfprof",
	                       unknowns->len > MOST_SHOWN ? "and more; " : "");
	profile_add_sentence(profile, profile->warnings, text->str);
}

static void finish(struct profile *profile)
{
	const char *warning;

	profile_add_unsampled(profile);
	SORT_BY_TIME(profile->samples, profile->sample_count);
	if (profile->mark_count)
		g_qsort_with_data(profile->marks, profile->mark_count, sizeof(struct mark), compare_marks,
		                  NULL);
	if (profile->reading_count)
		g_qsort_with_data(profile->readings, profile->reading_count, sizeof(struct profile_reading),
		                  compare_readings, NULL);
	measure_spans(profile);
	namesakes_tell_apart(&profile, 1);
	warn_of_unknowns(profile);
	profile->title = profile->processes[0].command;
	profile->from_ns = UINT64_MAX;
	for (uint32_t i = 0; i < profile->process_count; i++) {
		profile->from_ns = MIN(profile->from_ns, profile->processes[i].start_ns);
		profile->until_ns = MAX(profile->until_ns, profile->processes[i].end_ns);
	}
	profile_find_deadlocks(profile);
	name_warnings_add(profile);
	for (size_t i = 0; (warning = symbols_warning(profile->symbols, i)); i++)
		profile_add_sentence(profile, profile->symbol_warnings, warning);
}

static void load_all(struct loader *loader, const GPtrArray *paths)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct dump_candidate));

	for (guint i = 0; i < paths->len; i++) {
		struct dump_candidate candidate = {.path = paths->pdata[i]};
		GError *error = NULL;

		progress_show("Listing dumps", i, paths->len);
		if (dump_read_header(candidate.path, &candidate.header, NULL, &error))
			g_array_append_val(candidates, candidate);
		else
			note_failure(loader, candidate.path, error, paths->len == 1);
	}
	align_and_sort(candidates);
	loader->profile->start_realtime_ns = origin_of(candidates);
	for (guint i = 0; i < candidates->len; i++) {
		progress_show("Reading dumps", i, candidates->len);
		load_candidate(loader, &g_array_index(candidates, struct dump_candidate, i), paths->len == 1);
	}
}

struct profile *profile_load(const char *const *inputs, const struct profile_options *options, GError **error)
{
	g_autoptr(GPtrArray) paths = dump_find(inputs, error);
	g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) counters = index_map_new();
	struct loader loader = {
		.options = options, .inputs = inputs, .counters = counters, .failures = failures};

	if (!paths)
		return NULL;
	sealers_await(paths);
	loader.profile = profile_new(options);
	loader.joiner = joiner_new();
	loader.locks = lock_evidence_new(loader.profile);
	loader.heap = heap_ledger_new(loader.profile);
	load_all(&loader, paths);
	joiner_finish(loader.joiner, loader.profile);
	scripts_find_machinery(loader.profile);
	lock_evidence_finish(loader.locks);
	heap_ledger_finish(loader.heap);
	if (loader.profile->process_count) {
		for (guint i = 0; i < failures->len; i++) {
			g_autofree char *warning = g_strconcat("left out: ", failures->pdata[i], NULL);

			profile_add_sentence(loader.profile, loader.profile->warnings, warning);
		}
		finish(loader.profile);
		progress_end();
		return loader.profile;
	}

	profile_free(loader.profile);
	if (!failures->len)
		cli_set_error(error, "all %u dumps are empty: nothing was recorded in them", paths->len);
	else if (paths->len == 1)
		cli_set_error(error, "%s", (char *)failures->pdata[0]);
	else
		cli_set_error(error, "none of the %u dumps can be read: %s", paths->len,
		              (char *)failures->pdata[0]);
	return NULL;
}
