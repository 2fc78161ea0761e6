// A SIGIO that every thread has blocked waits to be taken, though threads are just starting and ending.
// env: SELFPROF_FREQ=20000
// expect: main;burn >= 60
// fine: each child works for under 1 ms
#include "host.h"
static void *brief(void *p)
{
	return p;
}
static void *starter(void *p)
{
	for (;;)
		pthread_join(start(brief, p), NULL);
}
int main(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	sigprocmask(SIG_BLOCK, &set, NULL);
	for (int i = 0; i < 300; i++) {
		pid_t child = fork();
		if (child == 0) {
			start(starter, NULL);
			burn(i % 10 * 0.1);
			kill(getpid(), SIGIO);
			_exit(sigwaitinfo(&set, NULL) != SIGIO);
		}
		REQUIRE(child > 0 && status_of(child) == 0);
	}
}
