/* selfprof report */
#include "base/cli.h"
#include "base/output_file.h"
#include "commands/commands.h"
#include "formats/formats.h"
#include "profile/idle.h"
#include "profile/input.h"
#include "profile/sample_filter.h"
#include "views/sections.h"
#include <string.h>

enum { FULL_ROWS = 40 };

struct report_request {
	gboolean functions, top_down, bottom_up, processes, threads, counters, waits, spread, idle, trust,
		full_names, no_source;
	int limit;
	char *sort, *least, *html;
};

static bool names_sections(const struct view *view, const struct report_request *request)
{
	return view->groups || request->waits || request->functions || request->spread || request->top_down ||
	       request->bottom_up || request->processes || request->threads || request->counters;
}

static void print_sections(const struct report *report, const struct report_request *request)
{
	bool groups = report->view->groups && !request->top_down && !request->bottom_up;

	if (request->waits)
		report_deadlocks(report);
	if (request->waits && report->tally->count && report_is_wall(report)) {
		report_states(report);
		report_waits(report, FULL_ROWS);
	}
	if (request->waits)
		report_locks(report, false);
	if (report->tally->count) {
		if (groups)
			report_groups(report);
		if (request->functions)
			report_functions(report, FULL_ROWS);
		if (request->spread)
			report_spread(report, FULL_ROWS);
		if (request->top_down)
			report_tree(report, false);
		if (request->bottom_up)
			report_tree(report, true);
	}
	report_idle(report);
	if (request->processes)
		report_processes(report, SIZE_MAX);
	if (request->threads)
		report_threads(report, FULL_ROWS);
	if (request->counters)
		report_counters(report);
	if (request->counters && !report->profile->counter_count)
		puts("\nNothing was counted; record with SELFPROF_COUNTERS=page-faults, for one.");
}

static bool check_request(const struct report_request *request, struct report *report, GError **error)
{
	report->limit = request->limit < 0 ? 0 : request->limit ? (size_t)request->limit : SIZE_MAX;
	report->by_total = request->sort && !g_ascii_strcasecmp(request->sort, "total");
	report->least_share = 0.005;
	report->full_names = request->full_names;
	if (request->sort && !report->by_total && g_ascii_strcasecmp(request->sort, "self") != 0)
		return cli_set_error(error, "--sort %s is not known; try self or total", request->sort);
	return !request->least || cli_parse_percent("--min", request->least, &report->least_share, error);
}

static bool print_report(struct report *report, const struct report_request *request, GError **error)
{
	const struct view *view = report->view;
	struct output_file output;

	report->profile = view->profile;
	report->event = view->event == PROFILE_NONE ? NULL : &view->profile->events[view->event];
	if (request->waits && !report_is_wall(report) &&
	    !(report->event && report->event->measure == &time_behind_holders))
		return cli_set_error(error,
		                     "--waits needs the event wall; record with `selfprof record --wall`");
	report->idle = idle_of_view(view);
	report->tally =
		tally_new(view->profile, view->event, report->idle ? sample_is_not_idle : NULL, report->idle);

	output_open(&output, NULL, NULL);
	report_trust(view, !request->trust);
	if (report->event && !report->tally->count && !report->idle)
		puts(*view->profile->filter ? "\nNo samples pass the filter." : "\nNo samples.");
	if (names_sections(view, request))
		print_sections(report, request);
	else
		report_overview(report);
	tally_free(report->tally);
	idle_free(report->idle);
	return output_commit(&output, error);
}

int report_command(int argc, char **argv)
{
	const GOptionArg flag = G_OPTION_ARG_NONE, text = G_OPTION_ARG_FILENAME;
	struct report_request request = {.limit = -1};
	struct input_options input = {0};
	const GOptionEntry options[] = {
		{"functions", 0, 0, flag, &request.functions, "functions by self and total time", NULL},
		{"top-down", 0, 0, flag, &request.top_down, "the call tree, from the root", NULL},
		{"bottom-up", 0, 0, flag, &request.bottom_up, "the hottest functions, each with its callers",
	         NULL},
		{"by", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input.by,
	         "a table, or the roots of a tree, by " GROUP_NAMES, "GROUP,..."},
		{"processes", 0, 0, flag, &request.processes, "the process tree, and how each process ended",
	         NULL},
		{"threads", 0, 0, flag, &request.threads, "each thread's lifetime, states and end", NULL},
		{"waits", 0, 0, flag, &request.waits,
	         "wall time by state, the places where threads wait, and who holds their locks", NULL},
		{"spread", 0, 0, flag, &request.spread,
	         "each function's least, median and most across ranks or processes", NULL},
		{"counters", 0, 0, flag, &request.counters, "counter totals, ratios and charts", NULL},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &request.limit, "rows in each table; 0 for all", "N"},
		{"sort", 0, 0, text, &request.sort, "order functions by self (the default) or total", "KEY"},
		{"min", 0, 0, text, &request.least, "leave smaller branches out of trees (default: 0.5%)",
	         "PERCENT"},
		{"idle", 0, 0, flag, &request.idle, "count idle threads and joins in wall time", NULL},
		{"trust", 0, 0, flag, &request.trust,
	         "every line on how far to trust the profile, even if all is well", NULL},
		{"full-names", 0, 0, flag, &request.full_names, "do not fold template arguments", NULL},
		{"html", 0, 0, text, &request.html, "also write the page, as `selfprof export` would",
	         "FILE"},
		{"no-source", 0, 0, flag, &request.no_source, "leave source text out of the page", NULL},
		{0},
	};
	const struct cli_command command = {
		"report",
		"[DUMP|FOLDER...]",
		"Shows where the time went, and how far to trust that. With no operand, reads the newest run here.\n"
		"With no section named, gives an overview.",
		options,
		NULL,
		false};
	g_auto(GStrv) operands = cli_parse(&command, input_entries(&input), argc, argv);
	g_autofree char *reading_options = input_reading_options(&input);
	struct report report = {.reading_options = reading_options};
	GError *error = NULL;
	struct view *view;

	input.for_page = request.html;
	view = check_request(&request, &report, &error) ? view_open(&input, operands, &error) : NULL;
	if (view) {
		view->counts_idle |= request.idle;
		view->no_source = request.no_source;
	}
	report.view = view;
	if (view && print_report(&report, &request, &error) && request.html) {
		const struct export_format *format = export_format_named("html", &error);

		if (format)
			export_to(view, format, request.html, &error);
	}
	view_close(view);
	input_options_clear(&input);
	g_free(request.sort);
	g_free(request.least);
	g_free(request.html);
	return error ? cli_fail(error) : STATUS_OK;
}
