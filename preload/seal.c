/* Runs `selfprof seal` where the host cannot see it. A child that execs signals its parent when it ends,
 * and adds to its CPU time, so a go-between that does neither is the command's parent. */
#include "seal.h"

#include <errno.h>
#include <sched.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/override.h"
#include "host/sandbox.h"
#include "run.h"
#include "sample/config.h"
#include "sample/dump_file.h"

#define STACK_SIZE (16 << 10)
/* A seal that hangs, as on a dead file server, must not keep the host from ending. */
#define PATIENCE_SECONDS 120

BULKY static char command[1024 + 64], formats[128];
BULKY static char stacks[2][STACK_SIZE];

static pid_t clone_and_wait(int (*function)(void *), char *stack, int exit_signal)
{
	pid_t child = NEXT(clone)(function, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | exit_signal, NULL);

	while (child > 0 && sys(wait4, child, NULL, __WALL, NULL) == -EINTR) {
	}
	return child;
}

static int become_command(void *unused)
{
	const char *arguments[] = {command, "seal", "--at-exit", dump.folder, NULL},
		   *environment[] = {formats, NULL};
	struct itimerval patience = {.it_value.tv_sec = PATIENCE_SECONDS};

	(void)unused;
	/* The host's handlers must not run here, in its memory. */
	for (int signal = 1; signal <= 64; signal++)
		sys(rt_sigaction, signal, &(struct kernel_action){.handler = SIG_DFL}, NULL,
		    sizeof(signal_mask));
	int null = sys_open("/dev/null", O_RDWR, 0);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fd != STDERR_FILENO || !log_is_heard(LOG_WARN))
			sys(dup3, null, fd, 0);
	sys(setitimer, ITIMER_REAL, &patience, NULL);
	signals_restore(0);
	sys(execve, command, arguments, environment);
	return 127;
}

static int go_between(void *unused)
{
	(void)unused;
	sys(rt_sigaction, SIGCHLD, &(struct kernel_action){.handler = SIG_IGN}, NULL, sizeof(signal_mask));
	clone_and_wait(become_command, stacks[1], SIGCHLD);
	return 0;
}

static bool find_command(void)
{
	const char *const folders[] = {".", SELFPROF_BIN_FROM_LIB};

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		text_format(command, sizeof command, "%.*s%s/selfprof",
		            (int)(text_base_name(run.library) - run.library), run.library, folders[i]);
		if (sys(faccessat, AT_FDCWD, command, X_OK) == 0)
			return true;
	}
	return false;
}

void seal_run(void)
{
	size_t length = text_format(formats, sizeof formats, "SELFPROF_FORMAT=");

	settings_list_choices("FORMAT", config.settings.formats, formats + length, sizeof formats - length);
	if (!sandbox_has_own_filter() && find_command() && clone_and_wait(go_between, stacks[0], 0) > 0)
		return;
	log_line(config.settings.formats ? LOG_WARN : LOG_INFO,
	         "cannot run the selfprof command from here; use `selfprof seal` and `selfprof export` on %s",
	         dump.folder);
}
