// A breakpoint ends a process that blocks or ignores SIGTRAP. One that is sent waits, or is ignored.
// expect: try;burn >= 150
#include "breakpoint.h"
#include "host.h"
#include <sys/resource.h>
#include <sys/wait.h>
enum { IGNORED = 1, HANDLED, BLOCKED = 4, SENT = 8, THREADED = 16 };
static void handler(int sig)
{
	_exit(sig);
}
static void *idle(void *unused)
{
	pause();
	return unused;
}
NAMED static void try(int how)
{
	sigset_t trap, pending;
	pthread_t thread;
	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	if (how & THREADED)
		pthread_create(&thread, NULL, idle, NULL);
	if (how & BLOCKED)
		pthread_sigmask(SIG_BLOCK, &trap, NULL);
	if (how & (IGNORED | HANDLED))
		signal(SIGTRAP, how & IGNORED ? SIG_IGN : handler);
	burn(13);
	if (how & SENT)
		raise(SIGTRAP);
	else
		breakpoint();
	sigpending(&pending);
	_exit(100 + sigismember(&pending, SIGTRAP));
}
int main(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	for (int how = 0, status; how < 2 * THREADED; how++) {
		if (how & IGNORED && how & HANDLED)
			continue;
		fflush(stdout);
		if (fork() == 0)
			try(how);
		wait(&status);
		printf("%d: %#x\n", how, status & ~WCOREFLAG);
	}
}
