/* selfprof record: runs a command with the library preloaded, then shows its profile. */
#include "base/cli.h"
#include "commands/attach.h"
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
#include "outside/proc_files.h"
#include "outside/recorder.h"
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
	char **pids;
	gboolean no_report, no_page, no_source, outside;
	bool asks_heap;
	struct recorder *recorder; /* while the command is recorded from outside */
	char *jit_choice;
	jit_runtimes jit;
	struct settings settings;
	struct library library;
	struct program program;
	uint64_t start_realtime_ns;
};

/* The name may hold the command's pid, so the child and the parent each work it out after the fork. */
static char *folder_for(const struct recording *recording, const char *name, pid_t pid)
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

	output_program_name(program, sizeof(program), name);
	output_expand(folder, sizeof(folder), recording->settings.output, &fields);
	for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
		folder[--length] = '\0';
	return g_strdup(folder);
}

static char *folder_of(const struct recording *recording, pid_t pid)
{
	return folder_for(recording, recording->command[0], pid);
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

	if (!recording->recorder) {
		environment = g_environ_setenv(environment, SETTINGS_PREFIX "OUTPUT", pattern, TRUE);
		environment = g_environ_setenv(environment, SETTINGS_PREFIX "RUN", "record", TRUE);
	}
	if (!recording->recorder && !recording->program.refuses_library)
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

static void present(const struct recording *recording, const struct results *results)
{
	char formats[128];

	settings_list_choices("FORMAT", recording->settings.formats, formats, sizeof(formats));
	results_present(results, !recording->no_report, !recording->no_page, recording->no_source, formats);
}

/* Returns whether a process of the run lives on. */
static bool show_profile(const struct recording *recording, const struct child *child)
{
	g_autofree char *folder = folder_of(recording, child->pid);
	struct results results;

	results_find(&results, folder, child->pid, recording->start_realtime_ns);
	results_tell_ending(&results, child);
	if (results.count)
		present(recording, &results);
	else if (recording->program.obstacle)
		cli_warn("nothing was recorded");
	else
		cli_warn("nothing was recorded: %s left no dump in %s; `selfprof doctor` checks this machine",
		         recording->command[0], folder);
	jit_tidy(recording->jit, &results, recording->start_realtime_ns);
	results_clear(&results);
	return results.live;
}

static bool watch_child(pid_t pid, void *context)
{
	struct recording *recording = context;
	g_autofree char *folder = folder_of(recording, pid);
	GError *error = NULL;

	return recorder_await_exec(recording->recorder, pid, folder, &error) || !cli_fail(error);
}

static bool tend_child(void *context)
{
	return recorder_step(((struct recording *)context)->recorder);
}

static void stop_tending(void *context)
{
	g_clear_pointer(&((struct recording *)context)->recorder, recorder_finish);
}

/* Without perf events, a program that cannot be preloaded still runs, and its children may be. */
static bool choose_outside(struct recording *recording, GError **error)
{
	struct program *program = &recording->program;
	g_autoptr(GError) refusal = NULL;

	if (!recording->outside && !program->needs_outside)
		return true;
	recording->recorder = recorder_new(&recording->settings, recording->asks_heap,
	                                   recording->outside ? error : &refusal);
	if (refusal)
		program->obstacle = g_strdup_printf("%s, so the library cannot be preloaded into it, and %s",
		                                    program->needs_outside, refusal->message);
	else if (recording->recorder && program->needs_outside && recording->settings.log != LOG_OFF)
		cli_warn("%s, so it is recorded from outside", program->needs_outside);
	return recording->recorder || !recording->outside;
}

/* A pid in a folder's name is there to keep runs apart, and one process may be recorded many times. */
static void make_unused(char **folder)
{
	g_autofree char *first = g_strdup(*folder);

	for (int number = 2; g_file_test(*folder, G_FILE_TEST_EXISTS); number++) {
		g_free(*folder);
		*folder = g_strdup_printf("%s-%d", first, number);
	}
}

static bool record_running(struct recording *recording, GError **error)
{
	g_autoptr(GArray) pids = attach_targets(recording->pids, error);
	pid_t first = pids ? g_array_index(pids, pid_t, 0) : 0;
	struct proc_stat stat = {.name = "unknown"};
	g_autofree char *folder = NULL;
	struct results results;

	if (!pids)
		return false;
	proc_read_stat(first, &stat);
	folder = folder_for(recording, stat.name, first);
	if (!*recording->settings.output || strstr(recording->settings.output, "%p"))
		make_unused(&folder);
	if (!check_folder(folder, error) ||
	    !attach_and_record(pids, &recording->settings, recording->asks_heap, folder, error))
		return false;
	leave_standard_output();
	results_find(&results, folder, first, recording->start_realtime_ns);
	if (results.count)
		present(recording, &results);
	results_clear(&results);
	return results.count || cli_set_error(error, "nothing was recorded");
}

static int record(struct recording *recording)
{
	struct child child = {0};
	int error, status;

	if (recording->recorder)
		child = (struct child){.before_exec = watch_child,
		                       .tend = tend_child,
		                       .after_tending = stop_tending,
		                       .context = recording};

	if (recording->program.path && !recording->program.refuses_library)
		jit_add_flags(&recording->environment, &recording->jit,
		              &(struct jit_launch){recording->command, recording->program.path,
		                                   &recording->library, recording->settings.log == LOG_OFF});
	/* Sealing finds the program here, should it be replaced and then crash. It stays open until the end.
	 */
	if (recording->program.path)
		regular_file_open(recording->program.path, &(struct stat){0});
	error = recording->program.path ? child_start(&child, become_command, recording) : ENOENT;
	if (error == ECANCELED)
		return STATUS_ERROR;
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

	if (!recording->command[0] && !recording->pids)
		return cli_set_error(
			error,
			"name a command to run, as in `selfprof record -- ./app`, or a process with -p");
	if (recording->pids && recording->command[0])
		return cli_set_error(
			error,
			"-p records a process that runs already, and takes no command; for a time, give --duration 10s");
	recording->environment = flags_apply(flags, &recording->settings, error);
	if (!recording->environment)
		return false;
	recording->asks_heap = flags_ask_for_heap(flags, recording->environment);
	recording->start_realtime_ns = clock_read(CLOCK_REALTIME);
	if (recording->pids)
		return true;
	program_inspect(&recording->program, recording->command[0]);
	if (!jit_choose(recording->jit_choice, recording->command, recording->program.path, &recording->jit,
	                error))
		return false;
	folder = folder_of(recording, getpid());
	return check_folder(folder, error) &&
	       library_find(&recording->library, recording->asks_heap, error) &&
	       choose_outside(recording, error);
}

/* `-p $(pidof app)` makes operands of all pids but the first. Those, and the options after them, are parsed
 * again. */
static void take_more_pids(struct recording *recording, const struct cli_command *command,
                           const struct flags *flags)
{
	while (recording->pids && recording->command[0] && g_ascii_isdigit(recording->command[0][0])) {
		g_autofree char *earlier = g_strjoinv(",", recording->pids);
		g_autofree char *list = g_strconcat("--pid=", earlier, ",", recording->command[0], NULL);
		g_auto(GStrv) operands = g_steal_pointer(&recording->command);
		g_autoptr(GPtrArray) words = g_ptr_array_new();

		g_clear_pointer(&recording->pids, g_strfreev);
		g_ptr_array_add(words, "record");
		g_ptr_array_add(words, list);
		for (char **word = operands + 1; *word; word++)
			g_ptr_array_add(words, *word);
		g_ptr_array_add(words, NULL);
		recording->command =
			cli_parse(command, flags_entries(flags), (int)words->len - 1, (char **)words->pdata);
	}
}

int record_command(int argc, char **argv)
{
	struct recording recording = {0};
	struct flags *flags = flags_new();
	const GOptionEntry options[] = {
		{"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &recording.pids,
	         "record processes that run already, with their children, in place of a command", "PID,..."},
		{"outside", 0, 0, G_OPTION_ARG_NONE, &recording.outside,
	         "record the command from outside, as is done for one that is static", NULL},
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
			"page with a flame graph into the run's folder, which is selfprof-PROGRAM-PID unless -o names one.\n"
			"With -p, records from outside until --duration is up, Ctrl-C, or the process ends.",
		.options = options,
		.epilogue =
			"Each option with a value, but --jit and -p, sets the variable of its name: --max-size is SELFPROF_MAX_SIZE.\n"
			"The exit status is the command's; 127 or 126 if it cannot start; 2 after a mistake in the options.",
		.options_first = true,
	};
	GError *error = NULL;
	int status;

	recording.command = cli_parse(&command, flags_entries(flags), argc, argv);
	take_more_pids(&recording, &command, flags);
	if (!prepare(&recording, flags, &error) || (recording.pids && !record_running(&recording, &error)))
		status = cli_fail(error);
	else
		status = recording.pids ? STATUS_OK : record(&recording);
	g_strfreev(recording.pids);
	library_release(&recording.library, false);
	program_clear(&recording.program);
	g_strfreev(recording.environment);
	g_strfreev(recording.command);
	g_free(recording.jit_choice);
	flags_free(flags);
	return status;
}
