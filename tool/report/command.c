/* selfprof report */
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "export/export.h"
#include "profile/filter.h"
#include "profile/idle.h"
#include "profile/input.h"
#include "profile/spread.h"
#include "report/report.h"
#include <string.h>

/* Rows of a section that was asked for, and of one that shares the default screen. */
enum { FULL_ROWS = 40, MAIN_ROWS = 15, SHARED_ROWS = 12, SIDE_ROWS = 8, FEW_ROWS = 5 };

struct request {
	gboolean functions, top_down, bottom_up, processes, threads, counters, waits, spread, idle;
	int limit;
	char *sort, *least, *html;
};

/* The waits have a table of their own, which one of all functions would only repeat. */
static void print_running_functions(const struct report *report)
{
	struct report running = *report;

	running.tally = tally_new(report->profile, report->event->clock, NULL, NULL);
	running.tally->total = report->tally->total;
	running.function_heading = "Running in";
	report_functions(&running, FEW_ROWS);
	tally_free(running.tally);
}

static void print_overview(const struct report *report)
{
	const struct profile *profile = report->profile;
	bool wall = report_is_wall(report), ranks = profile_has_ranks(profile);
	bool threads = !wall && profile->process_count == 1 && profile->thread_count > 1;

	if (report->tally->count) {
		if (wall) {
			report_states(report);
			report_waits(report, SIDE_ROWS);
			print_running_functions(report);
		} else {
			report_functions(report, ranks ? SIDE_ROWS : threads ? SHARED_ROWS : MAIN_ROWS);
		}
		if (ranks)
			report_spread(report, SIDE_ROWS);
		if (threads)
			report_busiest_threads(report);
		report_labels(report);
	}
	report_idle(report);
	if (profile->process_count > 1 && !ranks)
		report_processes(report, wall ? FEW_ROWS : SIDE_ROWS);
	report_counters(report);
	if (report->tally->count)
		printf("\n%sMore: selfprof report --top-down, --bottom-up, --by module, --help%s\n",
		       terminal_style(stdout, STYLE_DIM), terminal_style(stdout, STYLE_PLAIN));
}

/* Returns whether any section was asked for. */
static bool print_sections(const struct report *report, const struct request *request)
{
	bool groups = report->view->groups && !request->top_down && !request->bottom_up;

	if (report->tally->count) {
		if (request->waits) {
			report_states(report);
			report_waits(report, FULL_ROWS);
		}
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
	if (!(groups || request->waits || request->functions || request->spread || request->top_down ||
	      request->bottom_up || request->processes || request->threads || request->counters))
		return false;
	report_idle(report);
	if (request->processes)
		report_processes(report, SIZE_MAX);
	if (request->threads)
		report_threads(report, FULL_ROWS);
	if (request->counters)
		report_counters(report);
	if (request->counters && !report->profile->counter_count)
		puts("\nNothing was counted; record with SELFPROF_COUNTERS=page-faults, for one.");
	return true;
}

static bool check_request(const struct request *request, struct report *report, GError **error)
{
	report->limit = request->limit < 0 ? 0 : request->limit ? (size_t)request->limit : SIZE_MAX;
	report->by_total = request->sort && !g_ascii_strcasecmp(request->sort, "total");
	report->least_share = 0.005;
	if (request->sort && !report->by_total && g_ascii_strcasecmp(request->sort, "self") != 0)
		return cli_set_error(error, "--sort %s is not known; try self or total", request->sort);
	return !request->least || cli_parse_percent("--min", request->least, &report->least_share, error);
}

static bool print_report(struct report *report, const struct request *request, bool keep_idle, GError **error)
{
	const struct view *view = report->view;
	struct output output;

	report->profile = view->profile;
	report->event = view->event == PROFILE_NONE ? NULL : &view->profile->events[view->event];
	if (request->waits && !report_is_wall(report))
		return cli_set_error(error,
		                     "--waits needs the event wall; record with `selfprof record --wall`");
	if (report_is_wall(report) && !keep_idle)
		report->idle = idle_find(view->profile, view->event);
	report->tally =
		tally_new(view->profile, view->event, report->idle ? sample_is_not_idle : NULL, report->idle);

	output_open(&output, NULL, NULL);
	report_trust(view);
	if (report->event && !report->tally->count && !report->idle)
		puts(*view->profile->filter ? "\nNo samples pass the filter."
		     : event_is_clock(report->event)
		             ? "\nNo samples. If the program mostly waits, `selfprof record --wall` shows where."
		             : "\nNo samples.");
	if (!print_sections(report, request))
		print_overview(report);
	tally_free(report->tally);
	idle_free(report->idle);
	return output_commit(&output, error);
}

int report_command(int argc, char **argv)
{
	const GOptionArg flag = G_OPTION_ARG_NONE, text = G_OPTION_ARG_FILENAME;
	struct request request = {.limit = -1};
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
		{"waits", 0, 0, flag, &request.waits, "wall time by state, and the places where threads wait",
	         NULL},
		{"spread", 0, 0, flag, &request.spread,
	         "each function's least, median and most across ranks or processes", NULL},
		{"counters", 0, 0, flag, &request.counters, "counter totals, ratios and charts", NULL},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &request.limit, "rows in each table; 0 for all", "N"},
		{"sort", 0, 0, text, &request.sort, "order functions by self (the default) or total", "KEY"},
		{"min", 0, 0, text, &request.least, "leave smaller branches out of trees (default: 0.5%)",
	         "PERCENT"},
		{"idle", 0, 0, flag, &request.idle, "count idle threads and joins in wall time", NULL},
		{"html", 0, 0, text, &request.html, "also write the page, as `selfprof export` would",
	         "FILE"},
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
	struct report report = {0};
	GError *error = NULL;
	struct view *view =
		check_request(&request, &report, &error) ? view_open(&input, operands, &error) : NULL;

	/* Whoever names a thread or a function wants to see its waits, idle or not. */
	report.view = view;
	if (view && print_report(&report, &request, request.idle || input.threads || input.focus, &error) &&
	    request.html) {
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
