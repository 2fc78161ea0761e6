/* The export formats. To add one, declare its writer here and give it a row in formats.c. */
#ifndef SELFPROF_TOOL_FORMATS_H
#define SELFPROF_TOOL_FORMATS_H

#include "profile/view.h"
#include <stdio.h>

/* The caller checks the stream for write errors, so a writer fails only for reasons of its own. A view
 * may have no samples, and view->event may be PROFILE_NONE unless the format needs_event. */
typedef bool export_writer(const struct view *view, FILE *out, GError **error);

export_writer folded_write;
export_writer csv_write;
export_writer json_write;
export_writer pprof_write;
export_writer callgrind_write;
export_writer html_write;
export_writer svg_write;
export_writer firefox_write;
export_writer speedscope_write;

struct export_format {
	const char *name;
	const char *file_name; /* in a run's folder */
	const char *patterns;  /* file names that imply the format: globs, with spaces between */
	const char *summary;
	export_writer *write;
	bool needs_event; /* refused for a profile that has only counters */
	bool binary;      /* refused on a terminal */
};

/* Ends with a row that has no name. */
extern const struct export_format export_formats[];

/* By name in any letter case, or by a file's name; the error lists the formats. */
const struct export_format *export_format_named(const char *name, GError **error);
const struct export_format *export_format_of_path(const char *path, GError **error);

/* Writes to `path`, whole or not at all; NULL is standard output. */
bool export_to(const struct view *view, const struct export_format *format, const char *path, GError **error);

/* Serves several formats from one reading of the dumps, and the page, which has more events, from another.
 * The caller closes `view` at the end. */
struct export_views {
	char *const *inputs;
	struct view *view;
	bool for_page;
};

struct view *export_view(struct export_views *views, const struct export_format *format, GError **error);

/* Loads the run in `folder`, and writes each of `formats` (names with commas or spaces between, as
 * in SELFPROF_FORMAT) into it under its file_name. One that fails does not stop the others. */
bool export_into_folder(const char *folder, const char *formats, GError **error);

#endif
