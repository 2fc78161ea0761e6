/* selfprof export */
#include "base/cli.h"
#include "commands/commands.h"
#include "formats/formats.h"
#include "profile/input.h"
#include "profile/sample_filter.h"

static char *describe_formats(void)
{
	GString *text = g_string_new("Formats, and the file names that imply them:");

	for (const struct export_format *format = export_formats; format->name; format++)
		g_string_append_printf(text, "\n  %-12s%s (%s)", format->name, format->summary,
		                       format->patterns);
	return g_string_free(text, FALSE);
}

static bool parse_value(const char *text, enum view_value *value, GError **error)
{
	if (!text)
		*value = VIEW_VALUE_DEFAULT;
	else if (!g_ascii_strcasecmp(text, "samples"))
		*value = VIEW_VALUE_SAMPLES;
	else if (!g_ascii_strcasecmp(text, "weight"))
		*value = VIEW_VALUE_WEIGHT;
	else
		return cli_set_error(error, "--value %s is not known; try samples or weight", text);
	return true;
}

static const struct export_format *choose_format(const char *name, const char *path, GError **error)
{
	if (name)
		return export_format_named(name, error);
	if (path)
		return export_format_of_path(path, error);
	cli_set_error(
		error,
		"say what to write: --format folded, or -o profile.html; `selfprof export --help` lists the formats");
	return NULL;
}

int export_command(int argc, char **argv)
{
	g_autofree char *name = NULL, *path = NULL, *value_name = NULL, *epilogue = describe_formats();
	struct input_options input = {0};
	gboolean no_source = FALSE;
	const GOptionEntry options[] = {
		{"format", 'f', 0, G_OPTION_ARG_FILENAME, &name,
	         "what to write (default: by the name given to -o)", "FORMAT"},
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
	         "where to write it (default: standard output)", "FILE"},
		{"value", 0, 0, G_OPTION_ARG_FILENAME, &value_name,
	         "samples, or weight in the event's unit: nanoseconds for clocks and wall", "WHAT"},
		{"by", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input.by, "begin each stack with its " GROUP_NAMES,
	         "GROUP,..."},
		{"no-source", 0, 0, G_OPTION_ARG_NONE, &no_source, "leave source text out of the page", NULL},
		{0},
	};
	const struct cli_command command = {
		"export",
		"[DUMP|FOLDER...]",
		"Writes a profile for another tool. With no operand, reads the newest run here.",
		options,
		epilogue,
		false};
	g_auto(GStrv) operands = cli_parse(&command, input_entries(&input), argc, argv);
	GError *error = NULL;
	const struct export_format *format = choose_format(name, path, &error);
	enum view_value value = VIEW_VALUE_DEFAULT;
	struct view *view = NULL;

	input.for_page = format && format->write == html_write;
	if (format && parse_value(value_name, &value, &error))
		view = view_open(&input, operands, &error);
	if (view) {
		view->value = value;
		view->no_source = no_source;
		view_warn(view);
		export_to(view, format, path, &error);
	}
	view_close(view);
	input_options_clear(&input);
	return error ? cli_fail(error) : STATUS_OK;
}
