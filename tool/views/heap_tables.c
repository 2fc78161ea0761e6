/* The first screen of a heap: who held the peak, what is live at the end, and who allocates. */
#include "profile/heap_rows.h"
#include "profile/heap_trust.h"
#include "views/sections.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { WIDEST_NAME = 112, WIDEST_CALLEE = 36, WIDEST_FILE = 28, ROWS_BY_CALLS = 2 };

#define LEAST_SHARE 0.01

/* Empty where the figure is exact, or near enough. */
static struct short_text error_text(struct heap_amount amount, const char *lead)
{
	struct short_text result = {""};
	double share = amount.bytes ? heap_error(amount) / amount.bytes : 0;

	if (share >= 0.005)
		snprintf(result.text, sizeof(result.text), "%s+-%.0f%%", lead, 100 * share);
	return result;
}

static char *describe_live_moment(const struct profile *profile)
{
	uint32_t processes = heap_live_processes(profile);
	bool running = false;

	for (uint32_t i = 0; i < profile->process_count; i++)
		running |= profile->processes[i].ending == ENDING_RUNNING && profile->processes[i].heap_peak;
	if (!profile->heap.live_at_ends)
		return g_strdup_printf("at %s", text_duration(profile->heap.until_ns).text);
	if (heap_was_cut_off(profile))
		return g_strdup("when recording stopped");
	if (processes > 1)
		return g_strdup_printf("%sat each one's end, summed over %s processes",
		                       running ? "now or " : "", text_count(processes).text);
	return g_strdup(running ? "now" : "at the end");
}

void report_heap_summary(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct heap_amount peak = heap_total(profile, &heap_at_peak), live = heap_total(profile, &heap_live),
			   allocated = heap_total(profile, &heap_allocated);
	uint64_t period = profile->events[profile->heap.event].period;
	g_autofree char *moment = describe_live_moment(profile);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct trust_line));

	/* A filter of stacks does not move the peak, so what it keeps may have a peak of its own elsewhere.
	 */
	g_string_printf(text, *profile->filter ? "%s%s held at the peak," : "peak of %s%s",
	                text_size(peak.bytes).text, error_text(peak, " ").text);
	g_string_append_printf(text, " at %s; %s%s live %s; %s allocated in %s%s call%s; ",
	                       text_duration(profile->heap.peak_ns).text, text_size(live.bytes).text,
	                       error_text(live, " ").text, moment, text_size(allocated.bytes).text,
	                       allocated.variance ? "about " : "", text_count(llround(allocated.calls)).text,
	                       text_plural(llround(allocated.calls)));
	if (period == 1)
		g_string_append_printf(text, "every allocation was recorded%s",
		                       heap_was_cut_off(profile) ? " until then" : "");
	else
		g_string_append_printf(text, "%s sample%s, one for each %s",
		                       text_count(allocated.samples).text, text_plural(allocated.samples),
		                       text_size(period).text);
	report_topic("Heap", text->str, false);
	/* With one of the heap's own events, they are among the trust lines. */
	if (!report->event->measure->of_heap)
		heap_trust_add(lines, profile);
	for (guint i = 0; i < lines->len; i++) {
		struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		report_topic(line->topic, line->text, line->warning);
		g_free(line->text);
	}
}

static void trend_cell(struct table *table, const struct heap_row *row)
{
	if (row->trend == TREND_GROWING)
		table_cell(table, "growing, %s/s", text_size(row->bytes_per_second).text);
	else if (row->trend == TREND_UNCLEAR)
		table_text(table, "");
	else
		table_cell(table, row->trend == TREND_FLAT ? "flat since %s" : "came late, by %s",
		           text_duration(row->since_ns).text);
}

static void add_row(const struct report *report, struct table *table, const struct heap_row *row,
                    uint64_t all)
{
	const char *slash = strrchr(row->file, '/');
	g_autofree char *file = text_fit(slash ? slash + 1 : row->file, WIDEST_FILE);
	g_autofree char *name =
		text_fit(report_name(report, row->function), report->full_names ? SIZE_MAX : WIDEST_NAME);
	g_autofree char *callee =
		text_fit(row->callee == PROFILE_NONE ? "" : report_name(report, row->callee),
	                 report->full_names ? SIZE_MAX : WIDEST_CALLEE);

	table_text(table, text_percent(row->amount.bytes, all).text);
	table_text(table, text_size(row->amount.bytes).text);
	table_text(table, error_text(row->amount, "").text);
	table_text(table, text_count(llround(row->amount.calls)).text);
	table_text(table, name);
	if (row->line)
		table_cell(table, "%s:%" PRIu32, file, row->line);
	else
		table_text(table, "");
	trend_cell(table, row);
	table_text(table, callee);
}

static int compare_calls(const void *left, const void *right)
{
	return COMPARE(((const struct heap_row *)right)->amount.calls,
	               ((const struct heap_row *)left)->amount.calls);
}

/* After those with the most bytes come those with the most calls, where they are others. */
static size_t add_busiest(const struct report *report, struct table *table, GArray *rows, size_t shown,
                          struct heap_amount all)
{
	struct heap_row *rest = &g_array_index(rows, struct heap_row, shown);
	size_t added = 0;

	qsort(rest, rows->len - shown, sizeof(*rest), compare_calls);
	for (; added < MIN(ROWS_BY_CALLS, rows->len - shown) && rest[added].amount.calls >= 0.1 * all.calls;
	     added++)
		add_row(report, table, &rest[added], all.bytes);
	return added;
}

void report_heap_table(const struct report *report, const struct measure *measure, size_t usual_rows)
{
	g_autoptr(GArray) rows = heap_rows_new(report->profile, measure, report->view->frames == FRAMES_ALL);
	struct heap_amount all = heap_total(report->profile, measure);
	g_autofree char *moment = describe_live_moment(report->profile);
	g_autofree char *headings = g_strdup_printf("Share|Bytes|Error|%s|*%s%s|<Line|<Trend|<Through",
	                                            measure == &heap_allocated ? "Calls" : "Blocks",
	                                            measure == &heap_allocated ? "Allocated by"
	                                            : measure == &heap_at_peak ? "Held at the peak by"
	                                                                       : "Live ",
	                                            measure == &heap_live ? moment : "");
	struct table *table = table_new(headings);
	size_t shown = 0, most = report_rows(report, rows->len, usual_rows);

	for (; shown < most; shown++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, shown);

		if (!report->limit && row->amount.bytes < LEAST_SHARE * all.bytes)
			break;
		add_row(report, table, row, all.bytes);
	}
	if (measure == &heap_allocated && shown < rows->len && !report->limit)
		shown += add_busiest(report, table, rows, shown, all);
	table_print(table);
	if (report->event->measure->of_heap)
		table_print_rest(shown, rows->len, "functions", MORE_ROWS_HINT);
}
