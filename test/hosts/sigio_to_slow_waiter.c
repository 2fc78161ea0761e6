// A wait for SIGIO ends with that signal and not with EINTR, while threads that have yet to hear of it are ending.
// expect: main;burn >= 45
#include "host.h"
#define THREADS 12
static pthread_barrier_t gate;
static void *brief(void *microseconds)
{
	pthread_barrier_wait(&gate);
	usleep((long)microseconds);
	return NULL;
}
static int wait_amid_endings(const sigset_t *set, long spacing)
{
	pthread_barrier_init(&gate, NULL, THREADS + 1);
	for (long i = 0; i < THREADS; i++)
		start(brief, (void *)(i * spacing));
	pthread_barrier_wait(&gate);
	kill(getpid(), SIGIO);
	return sigtimedwait(set, NULL, &(struct timespec){.tv_sec = 10}) != SIGIO;
}
int main(void)
{
	const char *tries = getenv("HOST_TRIES");
	int failed = 0, rounds = tries ? atoi(tries) : 100;
	sigset_t set;
	burn(50);
	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	sigprocmask(SIG_BLOCK, &set, NULL);
	for (int i = 0; i < rounds; i++) {
		pid_t child = fork();
		if (!child)
			_exit(wait_amid_endings(&set, i % 40));
		failed += status_of(child) != 0;
	}
	printf("%d waits failed\n", failed);
}
