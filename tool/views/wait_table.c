/* Wall time: running against waiting, and the places where threads wait. */
#include "profile/idle.h"
#include "profile/process_names.h"
#include "profile/titles.h"
#include "profile/wait_places.h"
#include "views/sections.h"
#include <inttypes.h>
#include <string.h>

enum { IDLE_ROWS = 3, PROCESS_WIDTH = 40 };

/* In the order of the table of states. */
static const struct {
	enum wait_kind kind;
	enum io_medium medium;
	const char *word, *phrase;
} states[] = {
	{WAIT_NONE, IO_ANY, "", "running"},
	{WAIT_CPU, IO_ANY, "CPU", "runnable, waiting for a CPU"},
	{WAIT_LOCK, IO_ANY, "lock", "blocked on a lock"},
	{WAIT_GIL, IO_ANY, "GIL", "waiting for the GIL"},
	{WAIT_IO, IO_DISK, "disk", "blocked on disk I/O"},
	{WAIT_IO, IO_NETWORK, "network", "blocked on network I/O"},
	{WAIT_IO, IO_ANY, "I/O", "blocked on I/O"},
	{WAIT_EVENT, IO_ANY, "event", "waiting for events"},
	{WAIT_SLEEP, IO_ANY, "sleep", "blocked in a sleep"},
	{WAIT_CHILD, IO_ANY, "child", "blocked on a child"},
	{WAIT_OTHER, IO_ANY, "other", "blocked on something else"},
};

static size_t state_of(const struct activity *activity)
{
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(states) &&
	       (states[i].kind != activity->kind || states[i].medium != activity->medium))
		i++;
	return i;
}

void report_states(const struct report *report)
{
	struct table *table = table_new("Share|Time|<State, over all threads");
	uint64_t weights[G_N_ELEMENTS(states)] = {0}, kernel_ns = 0;

	for (size_t i = 0; i < report->tally->count; i++) {
		const struct tally_entry *entry = &report->tally->entries[i];
		const struct activity *activity = &report->profile->activities[entry->activity];

		*(activity->state == SELFPROF_STATE_KERNEL ? &kernel_ns : &weights[state_of(activity)]) +=
			entry->amount.weight;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
		if (weights[i] || states[i].kind == WAIT_NONE) {
			report_weight_cells(report, table, weights[i]);
			table_text(table, states[i].phrase);
		}
		if (states[i].kind == WAIT_NONE && kernel_ns) {
			report_weight_cells(report, table, kernel_ns);
			table_text(table, "running in the kernel");
		}
	}
	table_print(table);
}

/* The time of one wait's processes that had one title, or with no title, one command. */
struct waiter_share {
	uint32_t process;
	const char *title;
	uint64_t weight;
};

struct wait {
	const char *place;
	uint32_t activity;
	uint32_t threads;
	uint64_t weight;
	struct waiter_share chief;
};

struct wait_sums {
	struct wait_places *places;
	GArray *waits, *shares;
	GHashTable *texts; /* numbers each place, title and command */
	GHashTable *by_place, *by_waiter, *threads;
};

static uint32_t number_of(struct wait_sums *sums, const char *text)
{
	uint32_t number = index_find(sums->texts, text);

	return number != INDEX_MISSING ? number
	                               : index_store(sums->texts, text, g_hash_table_size(sums->texts));
}

/* An index in `array`, which grows by a cleared entry for a new key. */
static uint32_t entry_for(GArray *array, GHashTable *map, uint64_t key)
{
	uint32_t index = index_map_get(map, key);

	if (index != INDEX_MISSING)
		return index;
	g_array_set_size(array, array->len + 1);
	return index_map_put(map, key, array->len - 1);
}

static void add_wait(struct wait_sums *sums, const struct profile *profile,
                     const struct profile_sample *sample)
{
	uint32_t process = profile->threads[sample->thread].process;
	const char *place = wait_place(sums->places, sample),
		   *title = title_at(profile, process, sample->time_ns);
	uint32_t index =
		entry_for(sums->waits, sums->by_place, index_pair(number_of(sums, place), sample->activity));
	uint32_t waiter = entry_for(
		sums->shares, sums->by_waiter,
		index_pair(index, number_of(sums, *title ? title : profile->processes[process].command)));
	struct wait *wait = &g_array_index(sums->waits, struct wait, index);
	struct waiter_share *share = &g_array_index(sums->shares, struct waiter_share, waiter);

	wait->place = place;
	wait->activity = sample->activity;
	wait->weight += sample->weight;
	*share = (struct waiter_share){process, title, share->weight + sample->weight};
	if (share->weight >= wait->chief.weight)
		wait->chief = *share;
	if (index_map_get(sums->threads, index_pair(index, sample->thread)) == INDEX_MISSING)
		wait->threads += index_map_put(sums->threads, index_pair(index, sample->thread), 1);
}

static int compare_waits(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->place, b->place);
}

static GArray *sum_waits(const struct report *report, struct wait_places *places, bool idle)
{
	const struct profile *profile = report->profile;
	g_autoptr(GArray) shares = g_array_new(FALSE, TRUE, sizeof(struct waiter_share));
	g_autoptr(GHashTable) texts = index_map_new();
	g_autoptr(GHashTable) by_place = index_map_new();
	g_autoptr(GHashTable) by_waiter = index_map_new();
	g_autoptr(GHashTable) threads = index_map_new();
	struct wait_sums sums = {
		places, g_array_new(FALSE, TRUE, sizeof(struct wait)), shares, texts, by_place, by_waiter,
		threads};

	for (size_t i = 0; i < profile->sample_count; i++)
		if (profile->samples[i].event == report->view->event &&
		    sample_is_idle(profile, &profile->samples[i], report->idle) == idle)
			add_wait(&sums, profile, &profile->samples[i]);
	g_array_sort(sums.waits, compare_waits);
	return sums.waits;
}

/* With its share of the wait, where others have a part worth a mention. */
static void waiter_cell(struct table *table, const struct process_names *names, const struct wait *wait)
{
	const struct waiter_share *chief = &wait->chief;
	g_autofree char *name = *chief->title ? text_fit(chief->title, PROCESS_WIDTH)
	                                      : process_name(names, chief->process, PROCESS_WIDTH);

	if (chief->weight >= wait->weight - wait->weight / 10)
		table_text(table, name);
	else
		table_cell(table, "%s (%.0f%%)", name, 100.0 * chief->weight / wait->weight);
}

static void print_waits(const struct report *report, bool idle, size_t usual_rows)
{
	struct wait_places *places = wait_places_new(report->profile, report->view->event);
	struct process_names *names = process_names_new(report->profile);
	g_autoptr(GArray) waits = sum_waits(report, places, idle);
	struct table *table = table_new(
		idle ? "Share|Time|Threads|<Kind|<Call|*Idle or joining, and left out above (--idle counts it)|<Process"
		     : "Share|Time|Threads|<Kind|<Call|*Waiting in|<Process");
	size_t shown = report_rows(report, waits->len, usual_rows);

	for (size_t i = 0; i < shown; i++) {
		const struct wait *wait = &g_array_index(waits, struct wait, i);
		const struct activity *activity = &report->profile->activities[wait->activity];

		table_style(table, idle ? STYLE_DIM : STYLE_PLAIN);
		table_text(table, idle ? "" : text_percent(wait->weight, report->tally->total.weight).text);
		table_text(table, text_duration(wait->weight).text);
		table_text(table, text_count(wait->threads).text);
		table_text(table, states[state_of(activity)].word);
		table_text(table, activity->syscall);
		table_text(table, wait->place);
		if (report->profile->process_count > 1)
			waiter_cell(table, names, wait);
		else
			table_text(table, "");
	}
	table_print(table);
	table_print_rest(shown, waits->len, "places", MORE_ROWS_HINT);
	process_names_free(names);
	wait_places_free(places);
}

void report_waits(const struct report *report, size_t usual_rows)
{
	print_waits(report, false, usual_rows);
}

void report_idle(const struct report *report)
{
	if (report->idle)
		print_waits(report, true, IDLE_ROWS);
}
