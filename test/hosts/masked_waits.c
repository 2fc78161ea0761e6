// A call that unblocks a signal while it waits returns only once that signal's handler has run.
// HOST_TRIES asks for that many calls, where the default is some seconds' worth.
// expect: main;burn = 50
#include "host.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
static volatile sig_atomic_t handled;
static void on_signal(int sig)
{
	handled = sig;
}
static int wait_by(long kind, const sigset_t *mask, int epoll)
{
	return kind == 0   ? sigsuspend(mask)
	       : kind == 1 ? pselect(0, NULL, NULL, NULL, NULL, mask)
	       : kind == 2 ? ppoll(NULL, 0, NULL, mask)
	                   : epoll_pwait(epoll, &(struct epoll_event){0}, 1, -1, mask);
}
int main(void)
{
	const char *wanted = getenv("HOST_TRIES");
	long missed = 0, tries = 0;
	int epoll = epoll_create1(0);
	sigset_t blocked, open;
	burn(50);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, &open);
	signal(SIGUSR1, on_signal);
	double until = ms_on(CLOCK_THREAD_CPUTIME_ID) + (getenv("HOST_IN_HASTE") ? 5 : 400);
	for (; wanted ? tries < atol(wanted) : tries % 64 || ms_on(CLOCK_THREAD_CPUTIME_ID) < until;
	     tries++) {
		handled = 0;
		kill(getpid(), SIGUSR1); // to the process, whose signals come after a thread's own
		REQUIRE(wait_by(tries % 4, &open, epoll) < 0 && errno == EINTR);
		missed += !handled;
	}
	fprintf(stderr, "in %ld tries\n", tries);
	printf("%ld returned with no handler run\n", missed);
}
