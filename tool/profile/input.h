/* The options of every command that reads a profile, and the step from them to a view.
 *
 *   struct input_options input = {0};
 *   char **operands = cli_parse(&command, input_entries(&input), argc, argv);
 *   struct view *view = view_open(&input, operands, &error);
 */
#ifndef SELFPROF_TOOL_INPUT_H
#define SELFPROF_TOOL_INPUT_H

#include "profile/view.h"

struct input_options {
	char *event, *time, *symfs, *frames;
	char **labels, **threads, **processes, **focus, **ignore, **mine, **hide, **show;
	gboolean no_inline, salvage;

	/* Set by the command, not by input_entries. */
	char **by;       /* groups to put at the root of every stack; each may be a list with commas */
	bool names_only; /* as in struct profile_options */
	bool for_diff;   /* without --frames, leave an interpreter's machinery out */
	bool for_page;   /* add the derived events, named or not */

	GOptionEntry *entries;
};

const GOptionEntry *input_entries(struct input_options *options);
void input_options_clear(struct input_options *options);

/* The options that say how to read the dumps, --event aside, each after a space and quoted for a shell; NULL
 * if there are others, which leave something out. To be freed. */
char *input_reading_options(const struct input_options *options);

/* Loads and filters. `inputs` may be NULL or empty, for the newest run. Warnings about damaged dumps
 * go to standard error; those about symbols are left in the profile, for view_warn or trust_lines. */
struct view *view_open(const struct input_options *options, char *const *inputs, GError **error);
void view_close(struct view *view);

/* Writes the warnings about symbols to standard error, for commands that show no trust lines. */
void view_warn(const struct view *view);

#endif
