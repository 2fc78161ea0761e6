// The host starts to use SIGIO, on the number that other threads' events had, and gets none of theirs.
// repeat: 5
// expect: worker;burn = 72..92
// fine: each burn is a few ticks
#include "host.h"
#include <semaphore.h>
#define THREADS 4
static int strays;
static sem_t started, resumed;
static void on_io(int sig)
{
	__atomic_add_fetch(&strays, sig == SIGIO, __ATOMIC_RELAXED);
}
static void *worker(void *p)
{
	burn(10);
	sem_post(&started);
	sem_wait(&resumed);
	burn(10);
	return p;
}
int main(void)
{
	pthread_t threads[THREADS];
	int ends[2];
	sem_init(&started, 0, 0);
	sem_init(&resumed, 0, 0);
	for (int i = 0; i < THREADS; i++) {
		threads[i] = start(worker, NULL);
		sem_wait(&started);
	}
	REQUIRE(pipe(ends) == 0);
	signal(SIGIO, on_io);
	fcntl(ends[0], F_SETOWN, getpid());
	fcntl(ends[0], F_SETFL, O_ASYNC);
	for (int i = 0; i < THREADS; i++)
		sem_post(&resumed);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%d strays\n", strays);
}
