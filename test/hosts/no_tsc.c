// A program that forbids itself the time-stamp counter (PR_SET_TSC) and never reads it, in a thread, a
// child and a handler too, and to its end.
// only: x86_64
// expect: main;burn = 50
// expect: ;main$ >= 5
#include "host.h"
#include <sys/prctl.h>
static void *count(void *unused)
{
	for (volatile long i = 0; i < 10000000; i++) {
	}
	usleep(1000); // NOLINT(bugprone-signal-handler): a wait inside a handler is what is tried
	return unused;
}
static void on_signal(int sig)
{
	count(&sig);
}
int main(void)
{
	burn(50);
	REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0) == 0);
	for (volatile long i = 0; i < 50000000; i++) {
	}
	signal(SIGUSR1, on_signal);
	pthread_t thread = start(count, NULL);
	REQUIRE(kill(getpid(), SIGUSR1) == 0 && pthread_join(thread, NULL) == 0);
	pid_t child = fork();
	if (!child)
		exit(count(NULL) != NULL);
	printf("%d\n", status_of(child));
}
