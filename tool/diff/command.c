/* selfprof diff */
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/text.h"
#include "diff/compare.h"
#include "export/summary.h"
#include "page/flame.h"
#include "profile/input.h"
#include "profile/trust.h"
#include <math.h>
#include <string.h>

#define USUAL_RUN_SHARE 0.10

enum { USUAL_ROWS = 20 };

struct request {
	struct input_options input;
	char *gate_text, *noise_text, *sort, *picture;
	gboolean json, idle;
	int limit;
};

struct diff {
	struct view *views[2];
	struct comparison comparison;
	enum selfprof_dump_unit unit;
	double gate, run_share;
	bool by_total, failed;
};

static struct short_text signed_weight(double change, enum selfprof_dump_unit unit)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%s%.38s",
	         change > 0   ? "+"
	         : change < 0 ? "-"
	                      : "",
	         text_weight(MIN(fabs(change), 0x1p63), unit).text);
	return result;
}

static struct short_text relative(struct change change)
{
	struct short_text result = {"new"};

	if (change.before.weight && !change.after.weight)
		return (struct short_text){"gone"};
	if (change.before.weight)
		snprintf(result.text, sizeof(result.text), "%+.1f%%",
		         100 * change_of(change) / change.before.weight);
	return result;
}

static bool exceeds_noise(struct amount before, struct amount after, const void *model)
{
	struct change change = {before, after};

	return fabs(change_of(change)) > noise_of(model, change, FUNCTION_SIGMAS);
}

static void print_side(const char *title, const char *path, const struct view *view, struct amount amount)
{
	const struct event *event = &view->profile->events[view->event];
	g_autoptr(GArray) lines = trust_lines(view->profile, view->event);
	g_autofree char *safe = text_safe(path);

	printf("%-8s%s of %s in %s sample%s, from %s\n", title, text_weight(amount.weight, event->unit).text,
	       event->name, text_count(amount.samples).text, text_plural(amount.samples), safe);
	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		if (line->warning)
			printf("%8s%s%s: %s%s\n", "", terminal_style(stdout, STYLE_YELLOW), line->topic,
			       line->text, terminal_style(stdout, STYLE_PLAIN));
	}
}

static void print_functions(const struct diff *diff, size_t limit)
{
	const struct comparison *comparison = &diff->comparison;
	struct table *table = table_new(
		diff->by_total ? "Before|After|Change|Relative|Noise|<Verdict|*Function, with what it calls"
			       : "Before|After|Change|Relative|Noise|<Verdict|*Function, by itself");
	size_t count = 0;

	for (guint i = 0; i < comparison->functions->len; i++) {
		const struct function_change *row =
			&g_array_index(comparison->functions, struct function_change, i);
		struct change change = diff->by_total ? row->total : row->self;
		bool real = exceeds_noise(change.before, change.after, &comparison->model),
		     grew = change_of(change) > 0;

		if (!(change.before.weight | change.after.weight) || count++ >= limit)
			continue;
		table_style(table, !real ? STYLE_DIM : grew ? STYLE_RED : STYLE_GREEN);
		table_text(table, text_weight(change.before.weight, diff->unit).text);
		table_text(table, text_weight(change.after.weight, diff->unit).text);
		table_text(table, signed_weight(change_of(change), diff->unit).text);
		table_text(table, relative(change).text);
		table_text(table,
		           text_weight(MIN(noise_of(&comparison->model, change, FUNCTION_SIGMAS), 0x1p63),
		                       diff->unit)
		                   .text);
		table_text(table, !real ? "noise" : grew ? "grew" : "shrank");
		table_text(table, row->name);
	}
	table_print(table);
	table_print_rest(MIN(count, limit), count, "functions", "-n 0 shows all");
}

static void print_text(const struct diff *diff, const struct request *request, char **paths)
{
	struct change total = diff->comparison.total;
	double noise = noise_of(&diff->comparison.model, total, TOTAL_SIGMAS);
	const char *filter = diff->views[0]->profile->filter;

	print_side("Before", paths[0], diff->views[0], total.before);
	print_side("After", paths[1], diff->views[1], total.after);
	if (*filter)
		printf("Filter  %s\n", filter);
	printf("Change  %s (%s), %s the noise of %s\n", signed_weight(change_of(total), diff->unit).text,
	       relative(total).text, fabs(change_of(total)) > noise ? "beyond" : "within",
	       text_weight(MIN(noise, 0x1p63), diff->unit).text);
	print_functions(diff, request->limit ? (size_t)request->limit : SIZE_MAX);
	if (request->gate_text)
		printf("\n%s%s%s: %s %s by more than %g%% beyond noise\n",
		       terminal_style(stdout, diff->failed ? STYLE_RED : STYLE_GREEN),
		       diff->failed ? "FAILED" : "Passed", terminal_style(stdout, STYLE_PLAIN),
		       *filter ? "what the filter keeps" : "the total",
		       diff->failed ? "grew" : "did not grow", 100 * diff->gate);
}

static json_t *change_json(const struct noise_model *model, struct change change, double sigmas)
{
	double noise = noise_of(model, change, sigmas);

	return json_pack("{so so so sb}", "before", json_count(change.before.weight), "after",
	                 json_count(change.after.weight), "noise", json_count(MIN(noise, 0x1p63)),
	                 "beyond_noise", fabs(change_of(change)) > noise);
}

static void print_json(const struct diff *diff, const struct request *request)
{
	const struct comparison *comparison = &diff->comparison;
	const struct view *view = diff->views[0];
	json_t *functions = json_array(), *result;

	for (guint i = 0; i < comparison->functions->len; i++) {
		const struct function_change *row =
			&g_array_index(comparison->functions, struct function_change, i);

		json_array_append_new(
			functions,
			json_pack("{ss so so}", "name", row->name, "self",
		                  change_json(&comparison->model, row->self, FUNCTION_SIGMAS), "total",
		                  change_json(&comparison->model, row->total, FUNCTION_SIGMAS)));
	}
	result = json_pack("{si ss so so so}", "version", 1, "event", view->profile->events[view->event].name,
	                   "total", change_json(&comparison->model, comparison->total, TOTAL_SIGMAS),
	                   "failed", request->gate_text ? json_boolean(diff->failed) : json_null(),
	                   "functions", functions);
	json_dumpf(result, stdout, JSON_INDENT(2));
	putchar('\n');
	json_decref(result);
}

static bool check_request(const struct request *request, char **paths, struct diff *diff, GError **error)
{
	diff->run_share = USUAL_RUN_SHARE;
	diff->by_total = request->sort && !g_ascii_strcasecmp(request->sort, "total");
	if (g_strv_length(paths) != 2)
		return cli_set_error(error, "diff compares two profiles; name the earlier, then the later");
	if (request->sort && !diff->by_total && g_ascii_strcasecmp(request->sort, "self") != 0)
		return cli_set_error(error, "--sort %s is not known; try self or total", request->sort);
	if (request->picture && !g_str_has_suffix(request->picture, ".svg") && strchr(request->picture, '.'))
		return cli_set_error(error, "the differential flame graph is an SVG image; try -o diff.svg");
	return (!request->gate_text ||
	        cli_parse_percent("--fail-above", request->gate_text, &diff->gate, error)) &&
	       (!request->noise_text ||
	        cli_parse_percent("--noise", request->noise_text, &diff->run_share, error));
}

/* The later profile's event is the one of the same name, or else any other measure of CPU time. */
static bool match_events(struct diff *diff, char **paths, GError **error)
{
	const struct profile *after = diff->views[1]->profile;
	const struct event *wanted;

	for (int side = 0; side < 2; side++)
		if (diff->views[side]->event == PROFILE_NONE)
			return cli_set_error(error, "%s has no such sampled event to compare", paths[side]);
	wanted = &diff->views[0]->profile->events[diff->views[0]->event];
	diff->unit = wanted->unit;
	for (int exact = 1; exact >= 0; exact--) {
		for (uint32_t i = 0; i < after->event_count; i++) {
			const struct event *event = &after->events[i];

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

/* A gate must not pass because samples are missing. */
static bool is_whole(const struct view *view, const char *path, GError **error)
{
	const struct profile *profile = view->profile;
	const char *cause = profile->warnings->len ? "some of its dumps are damaged" : NULL;

	for (uint32_t i = 0; i < profile->process_count; i++)
		if (profile->processes[i].stop)
			cause = stop_reason(profile->processes[i].stop);
	return !cause ||
	       cli_set_error(error,
	                     "the gate cannot judge %s, which is incomplete because %s; record it again",
	                     path, cause);
}

static bool draw(const struct diff *diff, const char *path, GError **error)
{
	struct output output;

	if (!output_open(&output, path, error))
		return false;
	flame_diff_write(diff->views[0], diff->views[1], exceeds_noise, &diff->comparison.model,
	                 output.stream);
	return output_commit(&output, error);
}

static bool run_diff(struct diff *diff, const struct request *request, char **paths, GError **error)
{
	const struct input_options *input = &request->input;
	struct change *total = &diff->comparison.total;
	struct output output;

	for (int side = 0; side < 2; side++) {
		diff->views[side] = view_open(input, (char *[]){paths[side], NULL}, error);
		if (!diff->views[side])
			return false;
	}
	if (!match_events(diff, paths, error))
		return false;
	diff->comparison = compare_views(diff->views[0], diff->views[1], diff->run_share, diff->by_total,
	                                 request->idle || input->focus || input->threads);
	if (!total->before.samples && !total->after.samples)
		return cli_set_error(error, "neither profile has samples to compare%s",
		                     *diff->views[0]->profile->filter ? "; check the filter" : "");
	diff->failed = request->gate_text &&
	               change_of(*total) - noise_of(&diff->comparison.model, *total, TOTAL_SIGMAS) >
	                       diff->gate * total->before.weight;
	if (request->gate_text && !diff->failed && !is_whole(diff->views[1], paths[1], error))
		return false;

	output_open(&output, NULL, NULL);
	if (request->json) {
		view_warn(diff->views[0]);
		view_warn(diff->views[1]);
		print_json(diff, request);
	} else {
		print_text(diff, request, paths);
	}
	return output_commit(&output, error) && (!request->picture || draw(diff, request->picture, error));
}

int diff_command(int argc, char **argv)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	struct request request = {.limit = USUAL_ROWS};
	const GOptionEntry options[] = {
		{"fail-above", 0, 0, text, &request.gate_text,
	         "exit with 1 if the total, or what --focus keeps, grew by more than this beyond noise",
	         "PERCENT"},
		{"noise", 0, 0, text, &request.noise_text,
	         "how much equal runs differ on this machine, sampling aside (default: 10%)", "PERCENT"},
		{"output", 'o', 0, text, &request.picture, "also draw a differential flame graph",
	         "FILE.svg"},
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
		"Compares two profiles, each a dump or a folder, by function and in absolute time.",
		options,
		"The exit status is 0, or 1 if the gate fails, or 2 after an error.",
		false};
	g_auto(GStrv) paths = cli_parse(&command, input_entries(&request.input), argc, argv);
	struct diff diff = {0};
	GError *error = NULL;

	if (check_request(&request, paths, &diff, &error))
		run_diff(&diff, &request, paths, &error);
	if (diff.comparison.functions)
		g_array_unref(diff.comparison.functions);
	view_close(diff.views[0]);
	view_close(diff.views[1]);
	input_options_clear(&request.input);
	g_free(request.gate_text);
	g_free(request.noise_text);
	g_free(request.sort);
	g_free(request.picture);
	return error ? cli_fail(error) : diff.failed ? STATUS_FAILED : STATUS_OK;
}
