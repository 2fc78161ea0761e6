/* Signals are blocked and taken with sigwaitinfo, so no action changes but that of SIGCHLD. */
#include "commands/child.h"
#include "common/base/process.h"
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS_BASE = 128 };

/* Job control must stop and continue this process as it does the child, or the shell would not notice. */
static sigset_t awaited_signals(void)
{
	static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
	sigset_t set;

	sigfillset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(left_alone); i++)
		sigdelset(&set, left_alone[i]);
	return set;
}

int child_start(struct child *child, void (*become)(void *context), void *context)
{
	struct sigaction inherited_action;
	sigset_t awaited = awaited_signals();
	int channel[2], error = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		return errno;
	/* With SIGCHLD ignored, the child's status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_action);
	sigprocmask(SIG_BLOCK, &awaited, &child->inherited_mask);
	child->pid = fork();
	if (child->pid == 0) {
		close(channel[0]);
		if (child->before_exec && read(channel[1], &(char){0}, 1) != 1)
			_exit(1);
		sigaction(SIGCHLD, &inherited_action, NULL);
		sigprocmask(SIG_SETMASK, &child->inherited_mask, NULL);
		become(context);
		error = errno;
		_exit(write(channel[1], &error, sizeof(error)) < 0);
	}
	error = child->pid < 0 ? errno : 0;
	close(channel[1]);
	if (!error && child->before_exec &&
	    !(child->before_exec(child->pid, child->context) && send(channel[0], "", 1, MSG_NOSIGNAL) == 1))
		error = ECANCELED;
	if (!error && TEMP_FAILURE_RETRY(read(channel[0], &error, sizeof(error))) <= 0)
		error = 0;
	close(channel[0]);
	if (error && child->pid > 0)
		waitpid(child->pid, NULL, 0);
	if (error)
		sigprocmask(SIG_SETMASK, &child->inherited_mask, NULL);
	return error;
}

static bool should_forward(const struct child *child, const siginfo_t *info)
{
	/* A terminal signals its whole foreground group, but for a hangup, which goes to the session's
	 * leader. An alarm is one that was set before this process was exec'd. */
	if (info->si_code == SI_KERNEL)
		return getpgid(child->pid) != getpgrp() || info->si_signo == SIGALRM ||
		       (info->si_signo == SIGHUP && getsid(0) == getpid());
	return info->si_pid != child->pid && info->si_pid != getpid();
}

static void tend_to(struct child *child, const sigset_t *awaited)
{
	siginfo_t info, ending = {0};

	while (!ending.si_pid && child->tend(child->context)) {
		while (sigtimedwait(awaited, &info, &(struct timespec){0}) > 0) {
			if (info.si_signo == SIGCHLD)
				waitid(P_PID, child->pid, &ending, WEXITED | WNOHANG | WNOWAIT);
			else if (should_forward(child, &info))
				kill(child->pid, info.si_signo);
		}
	}
	child->after_tending(child->context);
}

int child_wait(struct child *child)
{
	sigset_t awaited = awaited_signals();
	siginfo_t info;
	int status = 0;

	if (child->tend)
		tend_to(child, &awaited);
	while (wait4(child->pid, &status, WNOHANG, &child->usage) == 0)
		if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD &&
		    should_forward(child, &info))
			kill(child->pid, info.si_signo);
	child->wait_status = status;
	child->reaped_ns = clock_now();

	/* What was meant for the child must not cost the report. One more Ctrl-C does end it. */
	while (sigtimedwait(&awaited, NULL, &(struct timespec){0}) > 0) {
	}
	sigdelset(&awaited, SIGINT);
	sigdelset(&awaited, SIGQUIT);
	sigdelset(&awaited, SIGTERM);
	sigprocmask(SIG_SETMASK, &awaited, NULL);
	return status;
}

int child_pass_on(int wait_status)
{
	int number = WTERMSIG(wait_status);
	sigset_t only;

	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	fflush(NULL);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* a core of this process would replace the child's */
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return SIGNAL_STATUS_BASE + number; /* a container's first process cannot kill itself */
}
