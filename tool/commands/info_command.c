/* selfprof info */
#include "base/cli.h"
#include "base/output_file.h"
#include "commands/commands.h"
#include "formats/json_stream.h"
#include "formats/summary.h"
#include "profile/input.h"
#include "views/sections.h"
#include <inttypes.h>

enum { USUAL_ROWS = 30 };

#define JSON_HINT "--json has all"

static void print_events(const struct profile *profile)
{
	struct table *table = table_new("Samples|Weight|Period|<Event|<Source");

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		table_text(table, text_count(event->totals.samples).text);
		table_text(table, text_weight(event->totals.weight, event->unit).text);
		table_text(table, text_weight(event->period, event->unit).text);
		table_text(table, event->name);
		table_text(table, source_words(event->source)->phrase);
	}
	table_print(table);
}

static void print_modules(const struct profile *profile)
{
	struct table *table = table_new("<Build id|*Module with sampled code");
	size_t shown = MIN(profile->module_count, USUAL_ROWS);

	for (size_t i = 0; i < shown; i++) {
		table_cell(table, "%.16s", profile->modules[i].build_id);
		table_text(table,
		           *profile->modules[i].path ? profile->modules[i].path : profile->modules[i].name);
	}
	table_print(table);
	table_print_rest(shown, profile->module_count, "modules", JSON_HINT);
}

static void print_marks(const struct profile *profile)
{
	struct table *table = table_new("At|*Mark");
	size_t shown = MIN(profile->mark_count, USUAL_ROWS);

	for (size_t i = 0; i < shown; i++) {
		table_cell(table, "%.3f s", profile->marks[i].time_ns / 1e9);
		table_text(table, profile->marks[i].name);
	}
	table_print(table);
	table_print_rest(shown, profile->mark_count, "marks", JSON_HINT);
}

static void print_dumps(const struct profile *profile)
{
	struct table *table = table_new("Size|Samples|<State|*Dump");
	size_t shown = MIN(profile->input_count, USUAL_ROWS);

	for (size_t i = 0; i < shown; i++) {
		const struct input *input = &profile->inputs[i];

		table_text(table, text_size(input->size).text);
		table_text(table, text_count(input->samples).text);
		table_text(table, input->damaged  ? "damaged"
		                  : input->live   ? "being written"
		                  : input->sealed ? "sealed"
		                                  : "not sealed");
		table_text(table, input->path);
	}
	table_print(table);
	table_print_rest(shown, profile->input_count, "dumps", JSON_HINT);
}

static void print_origin(const struct profile *profile)
{
	const struct profile_process *first = &profile->processes[0];
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_local(profile->start_realtime_ns / 1000000000);
	g_autofree char *when = start ? g_date_time_format(start, "%F %T %z") : NULL;

	printf("\nRecorded %s on %s (Linux %s) in %s, by selfprof %s.\n", when ? when : "at an unknown time",
	       first->host, first->kernel, first->directory, first->library_version);
}

static void print_text(const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct report report = {view, profile,
	                              view->event == PROFILE_NONE ? NULL : &profile->events[view->event],
	                              .limit = 0};

	report_trust(view, false);
	print_origin(profile);
	print_events(profile);
	report_counters(&report);
	report_processes(&report, USUAL_ROWS);
	report_threads(&report, USUAL_ROWS);
	print_marks(profile);
	print_modules(profile);
	print_dumps(profile);
}

int info_command(int argc, char **argv)
{
	gboolean json = FALSE;
	struct input_options input = {0};
	const GOptionEntry options[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &json, "all of it, for scripts", NULL}, {0}};
	const struct cli_command command = {
		"info",
		"[DUMP|FOLDER...]",
		"Shows what a profile holds: events, processes, threads, marks, modules and dumps.\n"
		"With no operand, reads the newest run here.",
		options,
		NULL,
		false};
	g_auto(GStrv) operands = cli_parse(&command, input_entries(&input), argc, argv);
	GError *error = NULL;
	struct output_file output;
	struct view *view;

	input.names_only = !input.focus && !input.ignore && !input.mine;
	view = view_open(&input, operands, &error);
	if (view && output_open(&output, NULL, &error)) {
		if (json)
			json_put_document(stdout, summary_json(view));
		else
			print_text(view);
		output_commit(&output, &error);
	}
	view_close(view);
	input_options_clear(&input);
	return error ? cli_fail(error) : STATUS_OK;
}
