/* selfprof annotate: picks the function that the user means, and lists it with its samples. */
#include "base/cli.h"
#include "base/readable.h"
#include "base/terminal.h"
#include "commands/commands.h"
#include "profile/input.h"
#include "profile/namesakes.h"
#include "views/listing.h"
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_CONTEXT 3
#define MAX_CANDIDATES_SHOWN 10

struct annotate_options {
	struct input_options input;
	gboolean assembly;
	int context;
	char **sources;
};

/* Best first. */
enum match { MATCH_EXACT, MATCH_UNQUALIFIED, MATCH_PART, MATCH_NONE };

/* Its name is followed by its file's, as in "Parser.run (parse.py)". */
static enum match match_of_interpreted(const struct function *function, const char *wanted)
{
	const char *name = function->name;

	if (strcmp(name, wanted) == 0 || strcmp(function->label, wanted) == 0)
		return MATCH_EXACT;
	for (const char *at = name; (at = strstr(at, wanted)); at++)
		if ((at == name || at[-1] == '.') && g_str_has_prefix(at + strlen(wanted), " ("))
			return at == name ? MATCH_EXACT : MATCH_UNQUALIFIED;
	return strcasestr(name, wanted) ? MATCH_PART : MATCH_NONE;
}

static enum match match_of(const struct function *function, const char *wanted)
{
	size_t length = strlen(wanted);

	if (function->kind == FUNCTION_INTERPRETED)
		return match_of_interpreted(function, wanted);
	if (function->kind != FUNCTION_CODE)
		return MATCH_NONE;
	if (strcmp(function->name, wanted) == 0 || strcmp(function->linkage, wanted) == 0)
		return MATCH_EXACT;
	if (namesakes_is_called(function, wanted) || strcmp(function->label, wanted) == 0)
		return MATCH_UNQUALIFIED;
	for (const char *at = function->short_name; (at = strstr(at, wanted)); at++)
		if ((at == function->short_name || at[-1] == ':' || at[-1] == '.') &&
		    (!at[length] || (at[length] == '<' && g_str_has_suffix(at, ">"))))
			return MATCH_UNQUALIFIED;
	return strcasestr(function->name, wanted) ? MATCH_PART : MATCH_NONE;
}

static int by_total(const void *left, const void *right)
{
	const struct function_row *a = left, *b = right;

	return (a->total.weight < b->total.weight) - (a->total.weight > b->total.weight);
}

/* The rows that match best, the heaviest first. */
static GArray *matching_rows(const struct profile *profile, const struct tally *tally, const char *wanted)
{
	g_autoptr(GArray) table = function_table_new(profile, tally);
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct function_row));
	enum match best = MATCH_PART;

	for (guint i = 0; i < table->len; i++) {
		const struct function_row *row = &g_array_index(table, struct function_row, i);
		enum match match = match_of(&profile->functions[row->function], wanted);

		if (match < best)
			g_array_set_size(rows, 0);
		if (match <= best) {
			best = match;
			g_array_append_vals(rows, row, 1);
		}
	}
	g_array_sort(rows, by_total);
	return rows;
}

static const char *name_at(const struct profile *profile, const GArray *rows, guint index)
{
	return profile->functions[g_array_index(rows, struct function_row, index).function].name;
}

static bool is_one_name(const struct profile *profile, const GArray *rows)
{
	for (guint i = 1; i < rows->len; i++)
		if (name_at(profile, rows, i) != name_at(profile, rows, 0))
			return false;
	return true;
}

static int refuse_several(const struct view *view, const GArray *rows, const char *wanted)
{
	cli_warn("%s matches %u functions; name one of them:", wanted, rows->len);
	for (guint i = 0; i < MIN(rows->len, MAX_CANDIDATES_SHOWN); i++)
		fprintf(stderr, "%11s  %s\n",
		        text_weight(g_array_index(rows, struct function_row, i).total.weight,
		                    view->profile->events[view->event].unit)
		                .text,
		        name_at(view->profile, rows, i));
	if (rows->len > MAX_CANDIDATES_SHOWN)
		fprintf(stderr, "%11s  and %u more\n", "", rows->len - MAX_CANDIDATES_SHOWN);
	return STATUS_ERROR;
}

static void print_heading(const struct annotation *annotation, const struct function *function,
                          const struct profile_module *module)
{
	enum selfprof_dump_unit unit = annotation->view->profile->events[annotation->view->event].unit;
	const struct function_row *row = annotation->row;
	double whole = annotation->tally->total.weight;

	printf("%s%s%s%s%s\n", terminal_style(stdout, STYLE_BOLD), function->name,
	       terminal_style(stdout, STYLE_PLAIN), module->name ? " in " : "",
	       module->name ? module->name : "");
	printf("%s: self %s (%s), total %s (%s), in %s sample%s\n",
	       annotation->view->profile->events[annotation->view->event].name,
	       text_weight(row->self.weight, unit).text, text_percent(row->self.weight, whole).text,
	       text_weight(row->total.weight, unit).text, text_percent(row->total.weight, whole).text,
	       text_count(row->total.samples).text, text_plural(row->total.samples));
}

static uint64_t built_by(const struct profile *profile, const struct profile_module *module)
{
	struct stat status;

	if (!module->raw_path || stat(module->raw_path, &status) != 0)
		return profile->start_realtime_ns;
	return MIN(profile->start_realtime_ns,
	           (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
}

static bool annotate_function(struct annotation *annotation, bool assembly, GError **error)
{
	const struct profile *profile = annotation->view->profile;
	const struct function *function = &profile->functions[annotation->row->function];
	bool interpreted = function->kind == FUNCTION_INTERPRETED;
	const struct profile_module *module =
		interpreted ? &(struct profile_module){0} : &profile->modules[function->module];
	const struct symbols_module_info info = {module->raw_path, module->raw_build_id,
	                                         module->raw_build_id_size, module->file_size,
	                                         module->mtime_ns};
	static const struct selfprof_dump_header no_process;
	struct symbols_dump *dump =
		symbols_dump_open(profile->symbols, &(struct symbols_dump_info){.header = &no_process});
	bool good;

	annotation->module = symbols_module(dump, module->raw_path ? &info : NULL);
	annotation->built_ns = built_by(profile, module);
	print_heading(annotation, function, module);
	if (interpreted)
		good = (!assembly && print_lines(annotation)) ||
		       cli_set_error(error, "%s is interpreted, and has no %s", function->name,
		                     assembly ? "instructions; leave out --asm" : "source lines");
	else if (assembly)
		good = print_instructions(annotation, error);
	else if (!module->raw_path)
		good = cli_set_error(error, "%s was made at run time, so it has no source lines",
		                     function->name);
	else
		good = print_lines(annotation) ||
		       cli_set_error(
			       error,
			       "%s has no source lines; build %s with -g or install its debug file, or use --asm",
			       function->name, module->name);
	symbols_dump_close(dump);
	return good;
}

/* One name may stand for several functions: in two modules, or static in two files. */
static int annotate_rows(struct annotation *annotation, const GArray *rows, bool assembly)
{
	int status = STATUS_ERROR;

	for (guint i = 0; i < rows->len; i++) {
		GError *error = NULL;

		if (i)
			putchar('\n');
		annotation->row = &g_array_index(rows, struct function_row, i);
		if (annotate_function(annotation, assembly, &error)) {
			status = STATUS_OK;
		} else {
			fflush(stdout);
			cli_fail(error);
		}
	}
	return status;
}

/* What an interpreter does to run a line is that line's own time. */
static void hide_machinery_for(const struct view *view, const char *wanted)
{
	struct tally *tally = tally_new(view->profile, view->event, NULL, NULL);
	g_autoptr(GArray) rows = matching_rows(view->profile, tally, wanted);
	bool hides = rows->len && view->frames == FRAMES_DEFAULT;

	for (guint i = 0; i < rows->len; i++)
		hides &=
			view->profile->functions[g_array_index(rows, struct function_row, i).function].kind ==
			FUNCTION_INTERPRETED;
	if (hides)
		profile_choose_frames(view->profile, FRAMES_SCRIPT, NULL, NULL, NULL);
	tally_free(tally);
}

static int annotate(const struct view *view, const char *name, const struct annotate_options *options)
{
	g_autofree char *wanted = text_safe(name);

	hide_machinery_for(view, wanted);

	struct tally *tally = tally_new(view->profile, view->event, NULL, NULL);
	g_autoptr(GArray) rows = matching_rows(view->profile, tally, wanted);
	struct annotation annotation = {.view = view, .tally = tally, .context = options->context};
	int status;

	view_warn(view);
	annotation.sources = sources_new(options->sources, options->input.symfs);
	if (!rows->len)
		status = cli_error("no sampled function matches %s; `selfprof report` lists them", wanted);
	else if (!is_one_name(view->profile, rows))
		status = refuse_several(view, rows, wanted);
	else
		status = annotate_rows(&annotation, rows, options->assembly);
	sources_free(annotation.sources);
	tally_free(tally);
	return status;
}

int annotate_command(int argc, char **argv)
{
	struct annotate_options options = {.context = DEFAULT_CONTEXT};
	const GOptionEntry entries[] = {
		{"asm", 0, 0, G_OPTION_ARG_NONE, &options.assembly, "Show samples by instruction", NULL},
		{"context", 'C', 0, G_OPTION_ARG_INT, &options.context,
	         "In a long function, show N lines around each sampled one (default 3)", "N"},
		{"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.sources,
	         "Look for source files under DIR; may be repeated", "DIR"},
		{0},
	};
	const struct cli_command command = {
		.name = "annotate",
		.operands = "FUNCTION [INPUT...]",
		.summary = "Shows a function's samples by source line, or by instruction.",
		.options = entries,
		.epilogue = "FUNCTION is a name as the report shows it, or any part that only one name has.\n"
			    "An INPUT is a dump or a run's folder; the default is the newest run here.",
	};
	g_auto(GStrv) operands = cli_parse(&command, input_entries(&options.input), argc, argv);
	struct view *view = NULL;
	GError *error = NULL;
	int status;

	if (!operands || !operands[0] || !operands[0][0])
		status = cli_error("annotate needs a function's name, as in `selfprof annotate main`");
	else if (options.context < 0)
		status = cli_error("--context %d is not a number of lines; try 3", options.context);
	else if (!(view = view_open(&options.input, operands + 1, &error)))
		status = cli_fail(error);
	else if (view->event == PROFILE_NONE)
		status = cli_error("annotate needs samples, and %s; name an event in SELFPROF_EVENTS",
		                   view->counter ? "that event was only counted" : "no event was sampled");
	else
		status = annotate(view, operands[0], &options);
	if (view)
		view_close(view);
	input_options_clear(&options.input);
	g_strfreev(options.sources);
	return status;
}
