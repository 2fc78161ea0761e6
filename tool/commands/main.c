/* The selfprof command: picks the subcommand. */
#include "base/cli.h"
#include "commands/commands.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{"record", record_command, "Run a command, then show its profile"},
	{"report", report_command, "Show where the time went"},
	{"export", export_command, "Write a profile as a page, or for another tool"},
	{"diff", diff_command, "Compare two profiles, or gate on their difference"},
	{"info", info_command, "Show what a profile holds"},
	{"annotate", annotate_command, "Show a function's samples by source line or instruction"},
	{"seal", seal_command, "Keep the names in the dumps, so that they outlast a rebuild"},
	{"ctl", ctl_command, "Start, stop or snapshot the profile of a running program"},
	{"list", list_command, "Show the events, and whether each opens here"},
	{"doctor", doctor_command, "Try what the profiler needs on this machine"},
	{NULL, NULL, NULL},
};

static void print_usage(FILE *out)
{
	fputs("Usage: selfprof COMMAND [OPTION...] [OPERAND...]\n\n"
	      "Finds where a program spends its time, with no root and no rebuild.\n\n"
	      "  selfprof record -- ./app          run it, then show the report and write a flame graph\n"
	      "  LD_PRELOAD=libselfprof.so ./app   the same recording, to be read with `selfprof report`\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-10s%s\n", command->name, command->summary);
	fputs("\n`selfprof COMMAND --help` has each one's options; `selfprof --version` prints the version.\n",
	      out);
}

static int dispatch(int argc, char **argv)
{
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(argv[0], command->name))
			return command->run(argc, argv);
	if (g_file_test(argv[0], G_FILE_TEST_EXISTS))
		return cli_error("%s is not a command; try `selfprof %s %s`", argv[0],
		                 g_file_test(argv[0], G_FILE_TEST_IS_DIR) ||
		                                 g_str_has_suffix(argv[0], ".sprof")
		                         ? "report"
		                         : "record --",
		                 argv[0]);
	return cli_error("%s is not a command; `selfprof --help` lists them", argv[0]);
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return STATUS_ERROR;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V") || !strcmp(argv[1], "version")) {
		puts("selfprof " SELFPROF_VERSION);
		return STATUS_OK;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		if (argc > 2)
			return dispatch(2, (char *[]){argv[2], "--help", NULL});
		print_usage(stdout);
		return STATUS_OK;
	}
	return dispatch(argc - 1, argv + 1);
}

/* GLib reports a failed allocation as a fatal error, and would then dump core. */
static void exit_on_fatal_error(const char *domain, GLogLevelFlags level, const char *message, void *unused)
{
	if (!strstr(message, "allocat")) {
		g_log_default_handler(domain, level, message, unused);
		return;
	}
	fputs("selfprof: out of memory; name fewer dumps, or raise the limit (ulimit -v)\n", stderr);
	_exit(STATUS_ERROR);
}

int main(int argc, char **argv)
{
	int status;

	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, exit_on_fatal_error, NULL);
	cli_survive_closed_pipes();
	status = run(argc, argv);
	if (fflush(stdout) && errno != EPIPE)
		return cli_error("cannot write to standard output: %s", g_strerror(errno));
	return status;
}
