/* What an overview opens on: the user's functions, or where there are none, the call tree's main branches. */
#include "profile/branches.h"
#include "profile/own_code.h"
#include "views/sections.h"
#include <inttypes.h>
#include <string.h>

/* Of the total, for a row that only calls others; of a row, for the foreign function to be named. */
#define LEAST_CALLER_SHARE 0.1
#define LEAST_CALLEE_SHARE 0.2
#define LEAST_SELF_SHARE 0.005

enum { WIDEST_NAME = 56, WIDEST_CALLEE = 44, WIDEST_FILE = 28 };

static void name_cell(const struct report *report, struct table *table, uint32_t function)
{
	g_autofree char *name =
		text_fit(function == PROFILE_NONE ? OTHER_CODE : report_name(report, function),
	                 report->full_names ? SIZE_MAX : 2 * WIDEST_NAME);

	table_text(table, name);
}

static void add_own_row(const struct report *report, struct table *table, const struct own_row *row)
{
	const char *slash = strrchr(row->file, '/');
	g_autofree char *file = text_fit(slash ? slash + 1 : row->file, WIDEST_FILE);

	report_weight_cells(report, table, row->self);
	table_text(table, text_percent(row->total, report->tally->total.weight).text);
	table_text(table, row->kernel ? text_weight(row->kernel, report->event->unit).text : "");
	name_cell(report, table, row->function);
	if (row->line)
		table_cell(table, "%s:%" PRIu32, file, row->line);
	else
		table_text(table, "");
	if (row->callee != PROFILE_NONE && row->callee_weight >= LEAST_CALLEE_SHARE * row->self) {
		g_autofree char *callee = text_fit(report_name(report, row->callee),
		                                   report->full_names ? SIZE_MAX : WIDEST_CALLEE);

		table_cell(table, "%.0f%% in %s", 100.0 * row->callee_weight / row->self, callee);
	} else {
		table_text(table, "");
	}
}

static int compare_totals(const void *left, const void *right)
{
	return COMPARE(((const struct own_row *)right)->total, ((const struct own_row *)left)->total);
}

uint64_t report_own_code(const struct report *report, size_t usual_rows)
{
	g_autoptr(GArray) rows = own_table_new(report->profile, report->tally);
	g_autofree char *headings = g_strdup_printf(
		"Self|%s|Total|System|*%s|<Hottest line|<Of its time", report_weight_heading(report),
		report->function_heading ? report->function_heading : "Your function");
	struct table *table = table_new(headings);
	size_t shown = 0, most = report_rows(report, rows->len, usual_rows);
	double all = report->tally->total.weight;
	uint64_t foreign = 0;

	if (report->by_total)
		g_array_sort(rows, compare_totals);
	for (guint i = 0; i < rows->len; i++) {
		const struct own_row *row = &g_array_index(rows, struct own_row, i);

		foreign += row->foreign;
		if (shown < most && (report->limit || row->self >= LEAST_SELF_SHARE * all ||
		                     row->total >= LEAST_CALLER_SHARE * all)) {
			add_own_row(report, table, row);
			shown++;
		}
	}
	table_print(table);
	if (shown == most)
		table_print_rest(shown, rows->len, "functions", MORE_ROWS_HINT);
	return foreign;
}

void report_branches(const struct report *report, size_t usual_rows)
{
	g_autoptr(GArray) branches = branches_find(report->profile, report->tally, usual_rows);
	g_autofree char *headings = g_strdup_printf(
		"Total|%s|*%s", report_weight_heading(report),
		report->function_heading ? report->function_heading : "Main branches of the call tree");
	struct table *table = table_new(headings);

	for (guint i = 0; i < branches->len; i++) {
		const struct call_branch *branch = &g_array_index(branches, struct call_branch, i);
		size_t width = report->full_names ? SIZE_MAX : WIDEST_NAME;
		g_autofree char *first = text_fit(report_name(report, branch->first), width);
		g_autofree char *last = text_fit(report_name(report, branch->last), width);

		report_weight_cells(report, table, branch->weight);
		table_cell(table, "%*s%s%s%s", 2 * (int)branch->level, "", branch->length > 1 ? first : "",
		           branch->length > 2   ? " > ... > "
		           : branch->length > 1 ? " > "
		                                : "",
		           last);
	}
	table_print(table);
}
