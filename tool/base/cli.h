/* What all commands share: option parsing, help, exit statuses and messages. */
#ifndef SELFPROF_TOOL_CLI_H
#define SELFPROF_TOOL_CLI_H

#include <glib.h>
#include <stdbool.h>

enum {
	STATUS_OK,
	STATUS_FAILED, /* the command worked, and its answer is no: a gate, a check */
	STATUS_ERROR,
};

/* For errors that need no code. */
#define CLI_ERROR g_quark_from_static_string("selfprof")

struct cli_command {
	const char *name;
	const char *operands;        /* for the usage line, after "[OPTION...]" */
	const char *summary;         /* shown before the options */
	const GOptionEntry *options; /* or NULL. Take text as G_OPTION_ARG_FILENAME, which keeps its bytes. */
	const char *epilogue;        /* shown after them, or NULL */
	bool options_first;          /* the first operand ends the options, as for a command to run */
};

/* Parses argv, whose first word is the command's name, against the command's options and `more` (or
 * NULL). Returns the operands, NULL-terminated, for g_strfreev; argv is not changed. A short option's value
 * may be attached, as in -n5. --help prints and exits with 0; a mistake prints and exits with STATUS_ERROR.
 */
char **cli_parse(const struct cli_command *command, const GOptionEntry *more, int argc, char **argv);

/* Reads "25%" or "25" as 0.25. The error names `option`. */
bool cli_parse_percent(const char *option, const char *text, double *share, GError **error);

/* These write "selfprof: MESSAGE" to standard error, through text_safe. Those that return give
 * STATUS_ERROR; cli_fail frees the error. */
void cli_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);
int cli_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
int cli_fail(GError *error);

/* Sets `error` in CLI_ERROR and returns false. */
bool cli_set_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Makes a write to a closed pipe fail with EPIPE, and one past RLIMIT_FSIZE with EFBIG, instead of
 * ending the process. Programs that the command runs still get the signals' actions as inherited. */
void cli_survive_closed_pipes(void);

#endif
