/* selfprof doctor: tries each facility, and says what works here and the cure for what does not. */
#include "base/cli.h"
#include "base/readable.h"
#include "base/terminal.h"
#include "commands/checks.h"
#include "commands/commands.h"
#include "common/base/process.h"
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30, NAME_WIDTH = 18, VERDICT_WIDTH = 9 };

#define KILLED_FOR_PERF "not tried, for want of perf events"

static const struct trial {
	const char *name;
	check *run;
	const char *if_filtered; /* what to say if a seccomp filter kills it; NULL where there is then no
	                            profile */
} trials[] = {
	{"library", check_library, NULL},
	{"perf events", check_perf_events,
         "a seccomp filter kills a process that calls perf_event_open; allow that call. The library avoids it, and samples by CPU timers"},
	{"overflow signals", check_overflow_signal, KILLED_FOR_PERF},
	{"remove_on_exec", check_remove_on_exec, KILLED_FOR_PERF},
	{"kernel events", check_kernel_events, KILLED_FOR_PERF},
	{"hardware events", check_hardware, KILLED_FOR_PERF},
	{"locked memory", check_locked_memory, KILLED_FOR_PERF},
	{"CPU timers", check_cpu_timer, NULL},
	{"system time", check_system_time, NULL},
	{"waiting threads", check_thread_files,
         "a seccomp filter kills a process that starts a thread, which --wall needs"},
	{"seccomp", check_seccomp,
         "a filter kills a process that calls process_vm_readv; allow that call. The library avoids it, and walks stacks more slowly"},
	{"running processes", check_attaching, KILLED_FOR_PERF},
	{"static programs", check_static_programs, KILLED_FOR_PERF},
	{"kernel frames", check_kernel_frames, KILLED_FOR_PERF},
	{"descriptors", check_descriptors, NULL},
	{"libunwind", check_libunwind, "not tried: a seccomp filter killed the attempt"},
	{"libpfm4", check_libpfm, "not tried: a seccomp filter killed the attempt"},
	{"settings", check_settings, NULL},
	{"folder", check_folder, NULL},
	{"recording", check_recording, NULL},
};

/* `finding` is in shared memory. */
static void run_apart(const struct trial *trial, struct finding *finding)
{
	pid_t child = fork();
	int status = 0;

	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
		alarm(PATIENCE_SECONDS);
		trial->run(finding);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		conclude(finding, VERDICT_FAILED, "not tried: cannot start a process: %s", g_strerror(errno));
	else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
		conclude(
			finding, trial->if_filtered ? VERDICT_LIMITED : VERDICT_FAILED, "%s",
			trial->if_filtered
				? trial->if_filtered
				: "a seccomp filter killed the attempt; the kernel's audit log names the call to allow");
	else if (WIFSIGNALED(status))
		conclude(finding, VERDICT_FAILED, "the attempt %s (%s)",
		         WTERMSIG(status) == SIGALRM ? "hung" : "crashed", g_strsignal(WTERMSIG(status)));
}

static void print_finding(const char *name, const struct finding *finding)
{
	static const char *const words_for[] = {"ok", "limited", "FAILED"};
	static const enum style styles[] = {STYLE_GREEN, STYLE_YELLOW, STYLE_RED};
	g_autofree char *text = text_safe(finding->text);

	printf("%s%-*s%s%-*s", terminal_style(stdout, styles[finding->verdict]), VERDICT_WIDTH,
	       words_for[finding->verdict], terminal_style(stdout, STYLE_PLAIN), NAME_WIDTH, name);
	terminal_print_wrapped(text, VERDICT_WIDTH + NAME_WIDTH);
	putchar('\n');
	fflush(stdout);
}

static int run_trials(void)
{
	struct finding *finding =
		mmap(NULL, sizeof(*finding), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	enum verdict worst = VERDICT_OK;

	if (finding == MAP_FAILED)
		return cli_error("out of memory");
	signal(SIGCHLD, SIG_DFL);
	for (const struct trial *trial = trials; trial < trials + G_N_ELEMENTS(trials); trial++) {
		conclude(finding, VERDICT_FAILED, "the attempt gave no answer");
		run_apart(trial, finding);
		print_finding(trial->name, finding);
		worst = MAX(worst, finding->verdict);
	}
	puts(worst == VERDICT_FAILED    ? "\nProfiling does not work here until what failed is cured."
	     : worst == VERDICT_LIMITED ? "\nProfiling works here, within the limits above."
	                                : "\nEverything works here.");
	return worst == VERDICT_FAILED ? STATUS_FAILED : STATUS_OK;
}

int doctor_command(int argc, char **argv)
{
	gboolean subject = FALSE;
	const GOptionEntry options[] = {
		{SUBJECT_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &subject, NULL, NULL}, {0}};
	const struct cli_command command = {
		.name = "doctor",
		.summary =
			"Tries each facility that the profiler uses, then a whole recording, and gives the cure for what does not\n"
			"work. Run it as the user, and in the container, that the program will run as and in.",
		.options = options,
		.epilogue =
			"The exit status is 0 if a profile can be recorded, even with limits, and otherwise 1.",
	};
	g_auto(GStrv) operands = cli_parse(&command, NULL, argc, argv);

	if (operands[0])
		return cli_error("doctor takes no operands; try `selfprof doctor --help`");
	if (!subject)
		return run_trials();
	spin_for(SUBJECT_NANOSECONDS);
	return STATUS_OK;
}
