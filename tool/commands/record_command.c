/* selfprof record: runs a command with the library preloaded, then shows its profile. */
#include "base/cli.h"
#include "commands/child.h"
#include "commands/commands.h"
#include "commands/find_library.h"
#include "commands/jit_flags.h"
#include "commands/program.h"
#include "commands/record_flags.h"
#include "commands/record_results.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/settings/output.h"
#include "symbols/elf_file.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a shell has them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

struct recording {
	char **command, **environment;
	gboolean no_report, no_page, no_source;
	char *jit_choice;
	jit_runtimes jit;
	struct settings settings;
	struct library library;
	struct program program;
	uint64_t start_realtime_ns;
};

/* The name may hold the command's pid, so the child and the parent each work it out after the fork. */
static char *folder_of(const struct recording *recording, pid_t pid)
{
	char program[64], folder[PATH_MAX];
	struct output_fields fields = {
		.program = program,
		.host = g_get_host_name(),
		.home = g_getenv("HOME"),
		.pid = pid,
		.rank = output_find_rank(g_getenv),
		.seconds = recording->start_realtime_ns / SECOND,
	};

	output_program_name(program, sizeof(program), recording->command[0]);
	output_expand(folder, sizeof(folder), recording->settings.output, &fields);
	for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
		folder[--length] = '\0';
	return g_strdup(folder);
}

/* The library makes the folder, so a command that cannot start leaves none. */
static bool check_folder(const char *folder, GError **error)
{
	g_autofree char *nearest = g_strconcat(folder, "/.", NULL);

	while (access(nearest, W_OK | X_OK)) {
		int reason = errno;
		char *parent = g_path_get_dirname(nearest);
		bool at_top = !strcmp(parent, nearest);

		g_free(nearest);
		nearest = parent;
		if (reason != ENOENT || at_top)
			return cli_set_error(error,
			                     "cannot write a profile in %s: %s; name another folder with -o",
			                     folder, g_strerror(reason));
	}
	return true;
}

static void become_command(void *context)
{
	struct recording *recording = context;
	g_autofree char *folder = folder_of(recording, getpid()), *here = g_get_current_dir();
	g_autofree char *absolute = g_build_filename(folder[0] == '/' ? "/" : here, folder, "/", NULL);
	g_auto(GStrv) pieces = g_strsplit(absolute, "%", -1);
	g_autofree char *pattern = g_strjoinv("%%", pieces);
	char **environment = recording->environment;

	environment = g_environ_setenv(environment, SETTINGS_PREFIX "OUTPUT", pattern, TRUE);
	environment = g_environ_setenv(environment, SETTINGS_PREFIX "RUN", "record", TRUE);
	if (!recording->program.refuses_library)
		environment = library_preload(&recording->library, environment);
	if (recording->program.binary)
		execve(recording->program.path, recording->command, environment);
	else
		execvpe(recording->program.path, recording->command, environment);
}

static int cannot_start(const struct recording *recording, int error)
{
	const struct program *program = &recording->program;
	const char *reason = program->start_problem ? program->start_problem
	                     : !program->path       ? "command not found"
	                                            : g_strerror(error);

	cli_warn("cannot run %s: %s", recording->command[0], reason);
	return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* Standard output is the command's: its reader sees the end now, and the report goes to standard error.
 * A standard descriptor that was closed is filled, or a dump opened later would get the messages. */
static void leave_standard_output(void)
{
	int null;

	while ((null = open("/dev/null", O_RDWR)) >= 0 && null <= STDERR_FILENO) {
	}
	dup2(null, STDIN_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	if (null >= 0)
		close(null);
}

/* Returns whether a process of the run lives on. */
static bool show_profile(const struct recording *recording, const struct child *child)
{
	g_autofree char *folder = folder_of(recording, child->pid);
	struct results results;
	char formats[128];

	results_find(&results, folder, child->pid, recording->start_realtime_ns);
	results_tell_ending(&results, child);
	settings_list_choices("FORMAT", recording->settings.formats, formats, sizeof(formats));
	if (results.count)
		results_present(&results, !recording->no_report, !recording->no_page, recording->no_source,
		                formats);
	else if (recording->program.obstacle)
		cli_warn("nothing was recorded");
	else
		cli_warn("nothing was recorded: %s left no dump in %s; `selfprof doctor` checks this machine",
		         recording->command[0], folder);
	jit_tidy(recording->jit, &results, recording->start_realtime_ns);
	results_clear(&results);
	return results.live;
}

static int record(struct recording *recording)
{
	struct child child;
	int error, status;

	if (recording->program.path && !recording->program.refuses_library)
		jit_add_flags(&recording->environment, &recording->jit,
		              &(struct jit_launch){recording->command, recording->program.path,
		                                   &recording->library, recording->settings.log == LOG_OFF});
	/* Sealing finds the program here, should it be replaced and then crash. It stays open until the end.
	 */
	if (recording->program.path)
		regular_file_open(recording->program.path, &(struct stat){0});
	error = recording->program.path ? child_start(&child, become_command, recording) : ENOENT;
	if (error)
		return cannot_start(recording, error);
	if (recording->program.obstacle)
		cli_warn("%s", recording->program.obstacle);
	status = child_wait(&child);

	leave_standard_output();
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE)
		cli_warn("%s was ended by signal %d (%s)", recording->command[0], WTERMSIG(status),
		         g_strsignal(WTERMSIG(status)));
	library_release(&recording->library, show_profile(recording, &child));
	return child_pass_on(status);
}

static bool prepare(struct recording *recording, const struct flags *flags, GError **error)
{
	g_autofree char *folder = NULL;

	if (!recording->command[0])
		return cli_set_error(error, "name a command to run, as in `selfprof record -- ./app`");
	recording->environment = flags_apply(flags, &recording->settings, error);
	if (!recording->environment)
		return false;
	program_inspect(&recording->program, recording->command[0]);
	if (!jit_choose(recording->jit_choice, recording->command, recording->program.path, &recording->jit,
	                error))
		return false;
	recording->start_realtime_ns = clock_read(CLOCK_REALTIME);
	folder = folder_of(recording, getpid());
	return check_folder(folder, error) &&
	       library_find(&recording->library, flags_ask_for_heap(flags, recording->environment), error);
}

int record_command(int argc, char **argv)
{
	struct recording recording = {0};
	struct flags *flags = flags_new();
	const GOptionEntry options[] = {
		{"no-report", 0, 0, G_OPTION_ARG_NONE, &recording.no_report, "do not print the report", NULL},
		{"no-page", 0, 0, G_OPTION_ARG_NONE, &recording.no_page, "do not write profile.html", NULL},
		{"no-source", 0, 0, G_OPTION_ARG_NONE, &recording.no_source,
	         "leave source text out of the page", NULL},
		{"jit", 0, 0, G_OPTION_ARG_FILENAME, &recording.jit_choice,
	         "have Node and Java name their code (default: if the command is one, or launches one)",
	         "on|off"},
		{0},
	};
	const struct cli_command command = {
		.name = "record",
		.operands = "[--] COMMAND [ARGUMENT...]",
		.summary =
			"Runs a command with the profiler preloaded. Then prints the report to standard error, and writes a\n"
			"page with a flame graph into the run's folder, which is selfprof-PROGRAM-PID unless -o names one.",
		.options = options,
		.epilogue =
			"Each option with a value, but --jit, sets the variable of its name: --max-size is SELFPROF_MAX_SIZE.\n"
			"The exit status is the command's; 127 or 126 if it cannot start; 2 after a mistake in the options.",
		.options_first = true,
	};
	GError *error = NULL;
	int status;

	recording.command = cli_parse(&command, flags_entries(flags), argc, argv);
	status = prepare(&recording, flags, &error) ? record(&recording) : cli_fail(error);
	library_release(&recording.library, false);
	program_clear(&recording.program);
	g_strfreev(recording.environment);
	g_strfreev(recording.command);
	g_free(recording.jit_choice);
	flags_free(flags);
	return status;
}
