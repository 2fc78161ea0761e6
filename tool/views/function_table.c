/* The function table, its spread across ranks, and the call trees. */
#include "profile/idle.h"
#include "profile/spread.h"
#include "views/sections.h"
#include <inttypes.h>

enum { DEEPEST_INDENT = 40 };

static int compare_totals(const void *left, const void *right)
{
	const struct function_row *a = left, *b = right;

	return COMPARE(b->total.weight, a->total.weight);
}

/* Unless asked for, the functions that only call others are left out of a table by self time. */
static GArray *sorted_rows(const struct report *report)
{
	GArray *rows = function_table_new(report->profile, report->tally);
	guint count = rows->len;

	if (report->by_total)
		g_array_sort(rows, compare_totals);
	while (!report->by_total && !report->limit && count &&
	       !g_array_index(rows, struct function_row, count - 1).self.samples)
		count--;
	return g_array_set_size(rows, count);
}

static const char *module_name(const struct profile *profile, uint32_t function)
{
	uint32_t module = profile->functions[function].module;

	return module == PROFILE_NONE ? "" : profile->modules[module].name;
}

void report_functions(const struct report *report, size_t usual_rows)
{
	g_autoptr(GArray) rows = sorted_rows(report);
	g_autofree char *headings =
		g_strdup_printf("Self|%s|Total|System|Waiting|*%s|<Module", report_weight_heading(report),
	                        report->function_heading ? report->function_heading : "Function");
	struct table *table = table_new(headings);
	size_t shown = report_rows(report, rows->len, usual_rows);

	for (size_t i = 0; i < shown; i++) {
		const struct function_row *row = &g_array_index(rows, struct function_row, i);

		report_weight_cells(report, table, row->self.weight);
		table_text(table, text_percent(row->total.weight, report->tally->total.weight).text);
		table_text(table, row->state_weight[SELFPROF_STATE_KERNEL]
		                          ? text_weight(row->state_weight[SELFPROF_STATE_KERNEL],
		                                        report->event->unit)
		                                    .text
		                          : "");
		duration_cell(table, row->state_weight[SELFPROF_STATE_RUNNABLE] +
		                             row->state_weight[SELFPROF_STATE_BLOCKED]);
		table_text(table, report_name(report, row->function));
		table_text(table, module_name(report->profile, row->function));
	}
	table_print(table);
	table_print_rest(shown, rows->len, "functions", MORE_ROWS_HINT);
}

void report_spread(const struct report *report, size_t usual_rows)
{
	const struct profile *profile = report->profile;
	struct spread *spread =
		spread_new(profile, report->view->event, report->by_total, sample_is_not_idle, report->idle);
	g_autoptr(GArray) rows = sorted_rows(report);
	g_autofree char *headings =
		g_strdup_printf("%s|Least|Median|Most|<Most in|*Function, across %" PRIu32 " %s",
	                        report->by_total ? "Total" : "Self", spread->members,
	                        spread->by_rank        ? "ranks"
	                        : spread->members == 1 ? "process"
	                                               : "processes");
	struct table *table = table_new(headings);
	size_t shown = report_rows(report, rows->len, usual_rows);

	for (size_t i = 0; i < shown; i++) {
		const struct function_row *row = &g_array_index(rows, struct function_row, i);
		const struct spread_row *range = &spread->rows[row->function];
		const struct profile_process *most = &profile->processes[range->most_process];

		table_text(table, text_percent(report->by_total ? row->total.weight : row->self.weight,
		                               report->tally->total.weight)
		                          .text);
		table_text(table, text_weight(range->least, report->event->unit).text);
		table_text(table, text_weight(range->median, report->event->unit).text);
		table_text(table, text_weight(range->most, report->event->unit).text);
		if (range->most)
			table_cell(table, "%s %" PRId64, spread->by_rank ? "rank" : "pid",
			           spread->by_rank ? most->rank : most->pid);
		else
			table_text(table, "");
		table_text(table, report_name(report, row->function));
	}
	table_print(table);
	table_print_rest(shown, rows->len, "functions", MORE_ROWS_HINT);
	spread_free(spread);
}

/* Direct recursion is one row. Returns the innermost node of the run, and adds up its self weight. */
static uint32_t skip_recursion(const struct call_tree *tree, uint32_t index, uint64_t least, uint64_t *self)
{
	for (;;) {
		const struct call_node *node = &tree->nodes[index];
		const struct call_node *child =
			node->first_child == PROFILE_NONE ? NULL : &tree->nodes[node->first_child];

		*self += node->self.weight;
		if (!child || child->function != node->function || child->total.weight < least ||
		    (child->next_sibling != PROFILE_NONE &&
		     tree->nodes[child->next_sibling].total.weight >= least))
			return index;
		index = node->first_child;
	}
}

static void print_tree(const struct report *report, const struct call_tree *tree, uint64_t least,
                       bool bottom_up)
{
	g_autofree char *headings = g_strdup_printf(
		"%s|%s|Self|*%s", bottom_up ? "Share" : "Total", report_weight_heading(report),
		bottom_up ? "Function, then its callers" : "Function, then what it calls");
	g_autofree uint32_t *levels = g_new0(uint32_t, tree->count);
	struct table *table = table_new(headings);
	size_t count = 0, limit = report_rows(report, SIZE_MAX, SIZE_MAX);

	for (uint32_t i = call_tree_next(tree, 0, true); i != PROFILE_NONE;) {
		const struct call_node *node = &tree->nodes[i];
		uint32_t level = levels[node->parent], last;
		g_autofree char *repeats = NULL;
		uint64_t self = 0;

		if (node->total.weight < least) {
			i = call_tree_next(tree, i, false);
			continue;
		}
		last = skip_recursion(tree, i, least, &self);
		levels[last] = level + 1;
		repeats = last == i ? g_strdup("")
		                    : g_strdup_printf(" (%" PRIu32 " deep)",
		                                      tree->nodes[last].depth - node->depth + 1);
		if (count++ < limit) {
			report_weight_cells(report, table, node->total.weight);
			table_text(table, self && !bottom_up
			                          ? text_percent(self, report->tally->total.weight).text
			                          : "");
			table_cell(table, "%*s%s%s%s%s", (int)(level % DEEPEST_INDENT), "",
			           level >= DEEPEST_INDENT ? "... " : "", report_name(report, node->function),
			           node->inlined ? " (inlined)" : "", repeats);
		}
		i = call_tree_next(tree, last, true);
	}
	table_print(table);
	table_print_rest(MIN(count, limit), count, "rows", MORE_ROWS_HINT);
}

void report_tree(const struct report *report, bool bottom_up)
{
	uint64_t least = MIN(report->least_share * report->tally->total.weight, 0x1p63);
	struct call_tree *tree =
		call_tree_new(report->profile, report->tally, bottom_up ? 0 : CALL_TREE_STATES);
	struct call_tree *inverted = bottom_up ? call_tree_invert(report->profile, tree, least) : NULL;

	print_tree(report, inverted ? inverted : tree, least, bottom_up);
	call_tree_free(inverted);
	call_tree_free(tree);
}
