// launcher: few signals may be queued, and each timer takes one; the host's threads leave it room for its own.
// expect: worker;burn = 640..800
// fine: most threads work for 1 ms, and on a busy machine all of those can miss the tick
#include "host.h"
#define THREADS 500
#define LONG_LIVED 10
static pthread_barrier_t barrier;
NAMED void *worker(void *p)
{
	burn(p ? 21 : 1);
	pthread_barrier_wait(&barrier);
	pause();
	return p;
}
int main(int argc, char **argv)
{
	timer_t timer;
	if (argc > 1) {
		setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){400, 400});
		return execvp(argv[1], argv + 1);
	}
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		start(worker, i < LONG_LIVED ? &barrier : NULL);
	pthread_barrier_wait(&barrier);
	printf("%d\n", timer_create(CLOCK_MONOTONIC, NULL, &timer));
}
