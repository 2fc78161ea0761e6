// launcher: few signals may be queued, and each timer takes one; the host's threads leave it room for its own.
// expect: worker;burn = 440..580
// fine: each thread works for 1 ms
#include "host.h"
#define THREADS 500
static pthread_barrier_t barrier;
NAMED void *worker(void *p)
{
	burn(1);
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
		start(worker, NULL);
	pthread_barrier_wait(&barrier);
	printf("%d\n", timer_create(CLOCK_MONOTONIC, NULL, &timer));
}
