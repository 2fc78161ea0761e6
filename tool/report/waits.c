/* Wall time: running against waiting, and the places where threads wait. */
#include "profile/idle.h"
#include "report/report.h"
#include <inttypes.h>
#include <string.h>

enum { CALLERS_SHOWN = 3, IDLE_ROWS = 3 };

static const char *const kind_words[WAIT_KINDS] = {"", "CPU", "lock", "I/O", "sleep", "child", "other"};

void report_states(const struct report *report)
{
	static const char *const waits[WAIT_KINDS] = {"running",
	                                              "runnable, waiting for a CPU",
	                                              "blocked on a lock",
	                                              "blocked on I/O",
	                                              "blocked in a sleep",
	                                              "blocked on a child",
	                                              "blocked on something else"};
	struct table *table = table_new("Share|Time|<State, over all threads");
	uint64_t weights[WAIT_KINDS] = {0}, kernel_ns = 0;

	for (size_t i = 0; i < report->tally->count; i++) {
		const struct tally_entry *entry = &report->tally->entries[i];
		const struct activity *activity = &report->profile->activities[entry->activity];

		*(activity->state == SELFPROF_STATE_KERNEL ? &kernel_ns : &weights[activity->kind]) +=
			entry->amount.weight;
	}
	for (size_t kind = 0; kind < WAIT_KINDS; kind++) {
		if (weights[kind] || kind == WAIT_NONE) {
			report_weight_cells(report, table, weights[kind]);
			table_text(table, waits[kind]);
		}
		if (kind == WAIT_NONE && kernel_ns) {
			report_weight_cells(report, table, kernel_ns);
			table_text(table, "running in the kernel");
		}
	}
	table_print(table);
}

struct wait {
	char *place;
	uint32_t activity;
	uint32_t threads;
	uint64_t weight;
};

static bool is_in_libc(const struct profile *profile, const struct location *location)
{
	const char *name = location->module == PROFILE_NONE ? "" : profile->modules[location->module].name;

	return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-2") ||
	       g_str_has_prefix(name, "libpthread") || g_str_has_prefix(name, "libselfprof");
}

/* The call into libc that the program made, and its nearest callers. */
static char *describe_place(const struct profile *profile, uint32_t stack)
{
	GString *place = g_string_new(NULL);
	const char *entry = NULL;
	int callers = 0;

	for (; stack != PROFILE_NONE && callers < CALLERS_SHOWN; stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		const struct frame *frames = &profile->frames[location->first_frame];

		if (is_in_libc(profile, location)) {
			if (callers)
				break;
			entry = profile->functions[frames[location->frame_count - 1].function].name;
			continue;
		}
		for (uint32_t i = 0; i < location->frame_count && callers < CALLERS_SHOWN; i++)
			if (profile->functions[frames[i].function].kind != FUNCTION_GROUP)
				g_string_append_printf(place, "%s%s", callers++ || entry ? " < " : "",
				                       profile->functions[frames[i].function].name);
	}
	return g_string_free(g_string_prepend(place, entry ? entry : ""), FALSE);
}

static int compare_waits(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->place, b->place);
}

static void clear_wait(void *wait)
{
	g_free(((struct wait *)wait)->place);
}

static uint32_t wait_of(const struct profile *profile, const struct sample *sample, GArray *waits,
                        GHashTable *by_place)
{
	g_autofree char *place = describe_place(profile, sample->stack);
	g_autofree char *key = g_strdup_printf("%u %s", sample->activity, place);
	uint32_t index = index_find(by_place, key);
	struct wait wait = {.activity = sample->activity};

	if (index != INDEX_MISSING)
		return index;
	wait.place = g_steal_pointer(&place);
	g_array_append_val(waits, wait);
	return index_store(by_place, g_steal_pointer(&key), waits->len - 1);
}

static GArray *sum_waits(const struct report *report, bool idle)
{
	const struct profile *profile = report->profile;
	GArray *waits = g_array_new(FALSE, FALSE, sizeof(struct wait));
	g_autoptr(GHashTable) by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) by_stack = index_map_new();
	g_autoptr(GHashTable) waiters = index_map_new();

	g_array_set_clear_func(waits, clear_wait);
	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct sample *sample = &profile->samples[i];
		uint64_t key = index_pair(sample->stack, sample->activity);
		uint32_t index;

		if (sample->event != report->view->event ||
		    sample_is_idle(profile, sample, report->idle) != idle)
			continue;
		index = index_map_get(by_stack, key);
		if (index == INDEX_MISSING)
			index = index_map_put(by_stack, key, wait_of(profile, sample, waits, by_place));
		g_array_index(waits, struct wait, index).weight += sample->weight;
		if (index_map_get(waiters, index_pair(index, sample->thread)) == INDEX_MISSING)
			g_array_index(waits, struct wait, index).threads +=
				index_map_put(waiters, index_pair(index, sample->thread), 1);
	}
	g_array_sort(waits, compare_waits);
	return waits;
}

static void print_waits(const struct report *report, bool idle, size_t usual_rows)
{
	g_autoptr(GArray) waits = sum_waits(report, idle);
	struct table *table = table_new(
		idle ? "Share|Time|Threads|<Kind|<Call|*Idle or joining, and left out above (--idle counts it)"
		     : "Share|Time|Threads|<Kind|<Call|*Waiting in");
	size_t shown = report_rows(report, waits->len, usual_rows);

	for (size_t i = 0; i < shown; i++) {
		const struct wait *wait = &g_array_index(waits, struct wait, i);
		const struct activity *activity = &report->profile->activities[wait->activity];

		table_style(table, idle ? STYLE_DIM : STYLE_PLAIN);
		table_text(table, idle ? "" : text_percent(wait->weight, report->tally->total.weight).text);
		table_text(table, text_duration(wait->weight).text);
		table_text(table, text_count(wait->threads).text);
		table_text(table, kind_words[activity->kind]);
		table_text(table, activity->syscall);
		table_text(table, wait->place);
	}
	table_print(table);
	table_print_rest(shown, waits->len, "places", MORE_ROWS_HINT);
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
