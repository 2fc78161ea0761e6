/* selfprof diff */
#include "base/cli.h"
#include "base/output_file.h"
#include "base/readable.h"
#include "base/text_table.h"
#include "commands/commands.h"
#include "formats/flame.h"
#include "formats/html/diff_page.h"
#include "formats/json_stream.h"
#include "formats/summary.h"
#include "profile/gate.h"
#include "profile/input.h"
#include "profile/name_folding.h"
#include "profile/namesakes.h"
#include "profile/sample_filter.h"
#include "views/diff_table.h"
#include <math.h>
#include <string.h>

#define USUAL_RUN_SHARE 0.10

enum { USUAL_ROWS = 20 };

struct diff_request {
	struct input_options input;
	char *gate_text, *noise_text, *sort, *picture;
	gboolean json, idle, partial;
	int limit;
	char *run, **moments; /* where the two sides are two moments of one run; otherwise NULL */
};

/* Returns the names of the two sides. */
static char **take_moments(struct diff_request *request, char **operands)
{
	const struct input_options *input = &request->input;
	g_auto(GStrv) bounds = input->time ? profile_split_range(input->time) : NULL;
	char **names;

	if (g_strv_length(operands) != 1 || !bounds || g_strv_length(bounds) != 2 ||
	    !*g_strstrip(bounds[0]) || !input->event || g_ascii_strcasecmp(input->event, heap_live.name) != 0)
		return g_strdupv(operands);
	request->run = operands[0];
	request->moments = g_new0(char *, 3);
	names = g_new0(char *, 3);
	for (int side = 0; side < 2; side++) {
		request->moments[side] =
			*g_strstrip(bounds[side]) ? g_strconcat("..", bounds[side], NULL) : NULL;
		names[side] =
			g_strdup_printf("%s at %s", request->run, *bounds[side] ? bounds[side] : "its end");
	}
	return names;
}

static struct view *open_side(const struct diff_request *request, char **paths, int side, GError **error)
{
	struct input_options input = request->input;
	struct view *view;

	if (request->run)
		input.time = request->moments[side];
	view = view_open(&input, (char *[]){request->run ? request->run : paths[side], NULL}, error);
	if (view && request->run && !input.focus && !input.ignore && !input.labels && !input.threads &&
	    !input.processes)
		view->profile->filter = "";
	return view;
}

static void print_text(const struct diff *diff)
{
	size_t count;

	diff_write_totals(diff, stdout);
	table_print(diff_table_new(diff, &count));
	table_print_rest(MIN(count, diff->limit), count, "functions", "-n 0 shows all");
	diff_write_verdict(diff, stdout);
}

static json_t *change_json(const struct noise_model *model, struct change change, double sigmas)
{
	double noise = noise_of(model, change, sigmas);

	return json_pack("{so so so sb}", "before", json_count(change.before.weight), "after",
	                 json_count(change.after.weight), "noise", json_count(MIN(noise, 0x1p63)),
	                 "beyond_noise", fabs(change_of(change)) > noise);
}

static void print_json(const struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;
	const struct view *view = diff->views[0];
	json_t *functions = json_array(), *result;
	g_autofree char *reason = diff->undecided ? text_safe(diff->undecided) : NULL;

	for (guint i = 0; i < comparison->functions->len; i++) {
		const struct function_change *row =
			&g_array_index(comparison->functions, struct function_change, i);

		json_array_append_new(
			functions,
			json_pack("{ss so so}", "name", row->name, "self",
		                  change_json(&comparison->model, row->self, FUNCTION_SIGMAS), "total",
		                  change_json(&comparison->model, row->total, FUNCTION_SIGMAS)));
	}
	result =
		json_pack("{si ss so so so}", "version", 1, "event", view->profile->events[view->event].name,
	                  "total", change_json(&comparison->model, comparison->total, TOTAL_SIGMAS), "failed",
	                  diff->judged ? json_boolean(diff->failed) : json_null(), "functions", functions);
	/* A script that reads only `failed` must not take a missing verdict for a pass. */
	if (diff->undecided)
		json_object_set_new(result, "failed", json_true());
	json_object_set_new(result, "undecided", reason ? json_string(reason) : json_null());
	json_put_document(stdout, result);
}

static bool names_page(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	return g_str_has_suffix(lower, ".html") || g_str_has_suffix(lower, ".htm");
}

static bool check_request(const struct diff_request *request, char **paths, struct diff *diff, GError **error)
{
	diff->run_share = request->run ? 0 : USUAL_RUN_SHARE;
	diff->paths = paths;
	diff->limit = request->limit ? (size_t)request->limit : SIZE_MAX;
	diff->by_total = request->sort && !g_ascii_strcasecmp(request->sort, "total");
	if (g_strv_length(paths) != 2)
		return cli_set_error(
			error,
			"diff compares two profiles, and was given %u; name the earlier, then the later; or one, with --event heap-live --time FROM..UNTIL",
			g_strv_length(paths));
	if (request->sort && !diff->by_total && g_ascii_strcasecmp(request->sort, "self") != 0)
		return cli_set_error(error, "--sort %s is not known; try self or total", request->sort);
	if (request->picture && !g_str_has_suffix(request->picture, ".svg") &&
	    !names_page(request->picture) && strchr(request->picture, '.'))
		return cli_set_error(error,
		                     "diff writes a page or an SVG image; try -o diff.html or -o diff.svg");
	return (!request->gate_text ||
	        cli_parse_percent("--fail-above", request->gate_text, &diff->gate, error)) &&
	       (!request->noise_text ||
	        cli_parse_percent("--noise", request->noise_text, &diff->run_share, error));
}

/* The later profile's event is the one of the same name, or else any other measure of CPU time. */
static bool match_events(struct diff *diff, char **paths, GError **error)
{
	const struct profile *after = diff->views[1]->profile;
	const struct profile_event *wanted;

	for (int side = 0; side < 2; side++)
		if (diff->views[side]->event == PROFILE_NONE)
			return cli_set_error(error, "%s has no such sampled event to compare", paths[side]);
	wanted = &diff->views[0]->profile->events[diff->views[0]->event];
	diff->unit = wanted->unit;
	for (int exact = 1; exact >= 0; exact--) {
		for (uint32_t i = 0; i < after->event_count; i++) {
			const struct profile_event *event = &after->events[i];

			if (exact ? !strcmp(event->name, wanted->name) && event->unit == wanted->unit
			          : event_is_clock(event) && event_is_clock(wanted)) {
				diff->views[1]->event = i;
				return true;
			}
		}
	}
	return cli_set_error(error, "%s has %s, and %s has not; choose one that both have with --event",
	                     paths[0], wanted->name, paths[1]);
}

static bool draw(const struct diff *diff, const char *path, GError **error)
{
	struct output_file output;

	if (!output_open(&output, path, error))
		return false;
	if (names_page(path))
		diff_page_write(diff, output.stream);
	else
		flame_write(diff->views[0], diff->views[1], &diff->comparison, true, output.stream);
	return output_commit(&output, error);
}

static bool run_diff(struct diff *diff, const struct diff_request *request, char **paths, GError **error)
{
	const struct input_options *input = &request->input;
	struct change *total = &diff->comparison.total;
	g_autoptr(GError) undecided = NULL;
	struct output_file output;

	for (int side = 0; side < 2; side++) {
		diff->views[side] = open_side(request, paths, side, error);
		if (!diff->views[side])
			return false;
		diff->views[side]->counts_idle |= request->idle;
	}
	namesakes_tell_apart((struct profile *[]){diff->views[0]->profile, diff->views[1]->profile}, 2);
	for (int side = 0; side < 2; side++)
		profile_fold_names(diff->views[side]->profile);
	if (!match_events(diff, paths, error))
		return false;
	diff->comparison = compare_views(diff->views[0], diff->views[1], diff->run_share, diff->by_total);
	if (!total->before.samples && !total->after.samples && !diff->comparison.model.finest_ns)
		return cli_set_error(error, "neither profile has samples to compare; %s",
		                     *diff->views[0]->profile->filter ? "check the filter"
		                                                      : "record more work");
	if (request->gate_text) {
		const struct gate gate = {{diff->views[0], paths[0]},
		                          {diff->views[1], paths[1]},
		                          &diff->comparison,
		                          input->focus,
		                          diff->gate,
		                          request->partial};
		enum gate_verdict verdict = gate_judge(&gate, &undecided);

		diff->judged = verdict != GATE_UNDECIDED;
		diff->failed = verdict == GATE_FAILED;
		diff->undecided = undecided ? undecided->message : NULL;
	}

	output_open(&output, NULL, NULL);
	if (request->json) {
		view_warn(diff->views[0]);
		view_warn(diff->views[1]);
		print_json(diff);
	} else {
		print_text(diff);
	}
	return output_commit(&output, error) && (!request->picture || draw(diff, request->picture, error)) &&
	       (!undecided || cli_set_error(error, "%s", undecided->message));
}

int diff_command(int argc, char **argv)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	struct diff_request request = {.input.for_diff = true, .limit = USUAL_ROWS};
	const GOptionEntry options[] = {
		{"fail-above", 0, 0, text, &request.gate_text,
	         "exit with 1 if the total, or what --focus keeps, grew by more than this beyond noise",
	         "PERCENT"},
		{"partial", 0, 0, G_OPTION_ARG_NONE, &request.partial,
	         "let the gate judge runs that were killed, ended differently or lack some dumps", NULL},
		{"noise", 0, 0, text, &request.noise_text,
	         "how much equal runs differ on this machine, sampling aside (default: 10%)", "PERCENT"},
		{"output", 'o', 0, text, &request.picture,
	         "also write a page with the table and the flame graphs, or the differential one alone",
	         "FILE.html|FILE.svg"},
		{"sort", 0, 0, text, &request.sort, "compare functions by self (the default) or total",
	         "KEY"},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &request.limit, "rows in the table; 0 for all", "N"},
		{"idle", 0, 0, G_OPTION_ARG_NONE, &request.idle, "count idle threads and joins in wall time",
	         NULL},
		{"json", 0, 0, G_OPTION_ARG_NONE, &request.json, "every function, for scripts", NULL},
		{0},
	};
	const struct cli_command command = {
		"diff",
		"BEFORE AFTER",
		"Compares two profiles, each a dump or a folder, by function and in absolute time or bytes.\n"
		"Given one, with --event heap-live and --time FROM..UNTIL, compares what was live at those two moments.",
		options,
		"The exit status is 0, or 1 if the gate fails, or 2 if it has too little evidence or after an error.",
		false};
	g_auto(GStrv) operands = cli_parse(&command, input_entries(&request.input), argc, argv);
	g_auto(GStrv) paths = take_moments(&request, operands);
	struct diff diff = {0};
	GError *error = NULL;

	if (check_request(&request, paths, &diff, &error))
		run_diff(&diff, &request, paths, &error);
	if (diff.comparison.functions)
		g_array_unref(diff.comparison.functions);
	view_close(diff.views[0]);
	view_close(diff.views[1]);
	input_options_clear(&request.input);
	g_strfreev(request.moments);
	g_free(request.gate_text);
	g_free(request.noise_text);
	g_free(request.sort);
	g_free(request.picture);
	return error ? cli_fail(error) : diff.failed ? STATUS_FAILED : STATUS_OK;
}
