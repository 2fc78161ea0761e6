// The host locks all its memory, and then fills most of its limit with threads and a buffer.
// only: x86_64
// expect: worker;burn = 400
// fine: forty threads share the CPUs for a few ticks each
#include "host.h"
#include <sys/mman.h>
#define THREADS 40
static pthread_barrier_t barrier;
NAMED void *worker(void *p)
{
	burn(10);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return p;
}
int main(void)
{
	pthread_attr_t attributes;
	pthread_t threads[THREADS];
	int started = 0;
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20});
	printf("locked: %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (; started < THREADS; started++)
		REQUIRE(pthread_create(&threads[started], &attributes, worker, NULL) == 0);
	pthread_barrier_wait(&barrier);
	printf("buffer: %d\n",
	       mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	pthread_barrier_wait(&barrier);
	while (started)
		pthread_join(threads[--started], NULL);
}
