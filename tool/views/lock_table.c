/* Contended locks: the time lost to each, where threads wait for it, and where it was held. */
#include "profile/lock_holders.h"
#include "profile/lock_summary.h"
#include "views/sections.h"

enum { WIDEST_NAME = 48, OVERVIEW_LOCKS = 2, OVERVIEW_PLACES = 2, USUAL_LOCKS = 20, USUAL_PLACES = 4 };

/* Of all that is counted, for a lock to be in the overview; and of a lock's time, for a place to be shown. */
#define LEAST_LOCK_SHARE 0.05
#define LEAST_PLACE_SHARE 0.02

struct lock_rows {
	const struct report *report;
	struct table *table;
	size_t most_places;
	uint64_t whole;
};

static void begin_row(const struct lock_rows *rows, uint64_t weight, int depth, const char *role)
{
	table_text(rows->table, text_duration(weight).text);
	table_text(rows->table, text_percent(weight, rows->whole).text);
	table_cell(rows->table, "%*s%s", 2 * depth, "", role);
}

static void add_holder(const struct lock_rows *rows, const struct lock_part *part, int depth)
{
	const struct activity *activity = &rows->report->profile->activities[part->activity];

	begin_row(rows, part->weight, depth, depth > 1 ? "that is held in" : "held in");
	if (!part->place)
		table_text(rows->table, HOLDER_NOT_KNOWN);
	else if (part->awaited)
		table_cell(rows->table, "%s, waiting for %s%s", part->place, part->awaited,
		           part->closes_cycle ? ": a cycle" : "");
	else if (activity->state == SELFPROF_STATE_BLOCKED)
		table_cell(rows->table, "%s, blocked%s%s", part->place, *activity->syscall ? " in " : "",
		           activity->syscall);
	else
		table_cell(rows->table, "%s, running", part->place);
}

static guint count_shown(const struct lock_rows *rows, const GArray *parts)
{
	guint shown = 1;

	while (shown < MIN(parts->len, rows->most_places) &&
	       (rows->report->limit ||
	        g_array_index(parts, struct lock_part, shown).weight >= LEAST_PLACE_SHARE * rows->whole))
		shown++;
	return MIN(shown, parts->len);
}

static void add_rest(const struct lock_rows *rows, const GArray *parts, guint shown, int depth,
                     const char *role)
{
	uint64_t weight = 0;

	for (guint i = shown; i < parts->len; i++)
		weight += g_array_index(parts, struct lock_part, i).weight;
	if (weight < LEAST_PLACE_SHARE * rows->whole || !weight)
		return;
	begin_row(rows, weight, depth, role);
	table_cell(rows->table, "%s other place%s", text_count(parts->len - shown).text,
	           text_plural(parts->len - shown));
}

/* NOLINTNEXTLINE(misc-no-recursion): a chain has a few links at most */
static void add_holders(const struct lock_rows *rows, const GArray *parts, int depth)
{
	guint shown = count_shown(rows, parts);

	for (guint i = 0; i < shown; i++) {
		const struct lock_part *part = &g_array_index(parts, struct lock_part, i);

		add_holder(rows, part, depth);
		if (part->behind)
			add_holders(rows, part->behind, depth + 1);
	}
	add_rest(rows, parts, shown, depth, depth > 1 ? "that is held in" : "held in");
}

static void add_lock(struct lock_rows *rows, const struct lock_summary *lock, bool with_waiters)
{
	g_autofree char *name = text_fit(lock->name, rows->report->full_names ? SIZE_MAX : WIDEST_NAME);
	guint shown;

	rows->whole = lock->weight;
	shown = with_waiters ? count_shown(rows, lock->waiters) : 0;
	table_text(rows->table, text_duration(lock->weight).text);
	table_text(rows->table, "");
	if (lock->names > 1)
		table_cell(rows->table, "%s locks", text_count(lock->names).text);
	else
		table_text(rows->table, name);
	table_cell(rows->table, "%s thread%s waited", text_count(lock->threads).text,
	           text_plural(lock->threads));
	for (guint i = 0; i < shown; i++) {
		begin_row(rows, g_array_index(lock->waiters, struct lock_part, i).weight, 1, "wanted in");
		table_text(rows->table, g_array_index(lock->waiters, struct lock_part, i).place);
	}
	if (with_waiters)
		add_rest(rows, lock->waiters, shown, 1, "wanted in");
	add_holders(rows, lock->holders, 1);
}

static void print_unknown_share(const GArray *locks)
{
	uint64_t weight = 0, unknown = 0;

	for (guint i = 0; i < locks->len; i++) {
		weight += g_array_index(locks, struct lock_summary, i).weight;
		unknown += g_array_index(locks, struct lock_summary, i).unknown_weight;
	}
	if (weight)
		printf("Threads waited %s for locks, and the holder is not known for %s of that.\n",
		       text_duration(weight).text, text_percent(unknown, weight).text);
}

/* A lock whose holder is not known adds nothing to the table of waits. */
static bool is_notable(const struct report *report, const struct lock_summary *lock)
{
	return lock->weight - lock->unknown_weight >= LEAST_LOCK_SHARE * report->tally->total.weight;
}

void report_locks(const struct report *report, bool brief)
{
	const struct profile *profile = report->profile;
	struct wait_places *places = wait_places_new(profile, profile_wall_event(profile));
	g_autoptr(GArray) locks = lock_summaries_new(profile, places, brief);
	struct lock_rows rows = {report, table_new("Lost|Of it|<Lock|*Where"),
	                         report_rows(report, SIZE_MAX, brief ? OVERVIEW_PLACES : USUAL_PLACES), 0};
	size_t most = report_rows(report, locks->len, brief ? OVERVIEW_LOCKS : USUAL_LOCKS), shown = 0;

	for (guint i = 0; i < locks->len && shown < most; i++) {
		const struct lock_summary *lock = &g_array_index(locks, struct lock_summary, i);

		if (brief && !is_notable(report, lock))
			continue;
		add_lock(&rows, lock, !brief);
		shown++;
	}
	table_print(rows.table);
	if (!brief) {
		table_print_rest(shown, locks->len, "locks", MORE_ROWS_HINT);
		print_unknown_share(locks);
	} else if (shown && (shown < locks->len || g_array_index(locks, struct lock_summary, 0).names > 1)) {
		puts("... --waits lists each lock");
	}
	wait_places_free(places);
}
