/* The table of export formats, and writing one to a file. */
#include "formats/formats.h"
#include "base/cli.h"
#include "base/output_file.h"
#include "profile/input.h"
#include <string.h>
#include <unistd.h>

/* Where a file's name fits the patterns of two formats, the longer pattern wins. */
const struct export_format export_formats[] = {
	{"folded", "profile.folded", "*.folded *.collapsed *.txt",
         "one line for each stack, for flame graph tools", folded_write, true, false},
	{"pprof", "profile.pb.gz", "*.pb.gz *.pprof *.pprof.gz *.pb *.prof",
         "for `go tool pprof`, Pyroscope and Parca", pprof_write, true, true},
	{"callgrind", "callgrind.out", "callgrind.out* *.callgrind", "for KCachegrind and callgrind_annotate",
         callgrind_write, true, false},
	{"csv", "counters.csv", "*.csv", "counter readings: time_s,pid,event,value", csv_write, false, false},
	{"html", "profile.html", "*.html *.htm", "a page with a flame graph, tables and a timeline",
         html_write, false, false},
	{"svg", "flamegraph.svg", "*.svg", "a flame graph as a picture", svg_write, true, false},
	{"firefox", "profile.firefox.json", "*firefox.json", "for the Firefox Profiler", firefox_write, false,
         false},
	{"speedscope", "profile.speedscope.json", "*speedscope.json *.speedscope", "for speedscope",
         speedscope_write, true, false},
	{"json", "profile.json", "*.json", "functions, stacks, samples and counters, for scripts", json_write,
         false, false},
	{0},
};

static char *list_formats(void)
{
	GString *names = g_string_new(NULL);

	for (const struct export_format *format = export_formats; format->name; format++)
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", format->name);
	return g_string_free(names, FALSE);
}

const struct export_format *export_format_named(const char *name, GError **error)
{
	g_autofree char *names = list_formats();

	for (const struct export_format *format = export_formats; format->name; format++)
		if (!g_ascii_strcasecmp(format->name, name))
			return format;
	cli_set_error(error, "%s is not a format; choose from %s", name, names);
	return NULL;
}

const struct export_format *export_format_of_path(const char *path, GError **error)
{
	g_autofree char *base = g_path_get_basename(path);
	g_autofree char *name = g_ascii_strdown(base, -1);
	g_autofree char *names = list_formats();
	const struct export_format *best = NULL;
	size_t longest = 0;

	for (const struct export_format *format = export_formats; format->name; format++) {
		g_auto(GStrv) patterns = g_strsplit(format->patterns, " ", -1);

		for (char **pattern = patterns; *pattern; pattern++) {
			if (strlen(*pattern) > longest && g_pattern_match_simple(*pattern, name)) {
				longest = strlen(*pattern);
				best = format;
			}
		}
	}
	if (!best)
		cli_set_error(error, "the name %s implies no format; add --format with one of %s", path,
		              names);
	return best;
}

bool export_to(const struct view *view, const struct export_format *format, const char *path, GError **error)
{
	struct output_file output;

	if (format->needs_event && view->event == PROFILE_NONE)
		return cli_set_error(
			error, "%s needs stacks, and %s; counters are exported by --format csv", format->name,
			view->counter ? "that event was counted, not sampled" : "no event was sampled");
	if (!output_open(&output, path, error))
		return false;
	if (format->binary && isatty(fileno(output.stream)))
		cli_set_error(error, "%s is not text; name a file for it, as in -o %s", format->name,
		              format->file_name);
	else if (format->write(view, output.stream, error))
		return output_commit(&output, error);
	output_discard(&output);
	return false;
}

struct view *export_view(struct export_views *views, const struct export_format *format, GError **error)
{
	bool for_page = format->write == html_write;

	if (!views->view || views->for_page != for_page) {
		view_close(views->view);
		views->view = view_open(&(struct input_options){.for_page = for_page}, views->inputs, error);
		views->for_page = for_page;
	}
	return views->view;
}

bool export_into_folder(const char *folder, const char *formats, GError **error)
{
	g_auto(GStrv) names = g_strsplit_set(formats, ", \t\r\n", -1);
	struct export_views views = {.inputs = (char *[]){(char *)folder, NULL}};
	bool good = true;

	for (char **name = names; *name; name++) {
		GError **first = good ? error : NULL;
		const struct export_format *format = **name ? export_format_named(*name, first) : NULL;
		g_autofree char *path = format ? g_build_filename(folder, format->file_name, NULL) : NULL;

		if (format && !export_view(&views, format, first))
			return false;
		/* What someone else left at this name, a link or a FIFO, is replaced and not written through.
		 */
		if (path &&
		    (g_file_test(path, G_FILE_TEST_IS_SYMLINK) || !g_file_test(path, G_FILE_TEST_IS_REGULAR)))
			unlink(path);
		if (**name)
			good &= format && export_to(views.view, format, path, first);
	}
	view_close(views.view);
	return good;
}
