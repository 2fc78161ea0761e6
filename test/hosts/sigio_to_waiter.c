// With SIGIO blocked everywhere, one thread waits for the host's own while others work and sleep undisturbed.
// expect: worker;burn = 300
#include "host.h"
#include <poll.h>
#include <semaphore.h>
static sem_t taken;
static sigset_t io;
NAMED void *worker(void *p)
{
	burn(300);
	return p;
}
static void *waiter(void *p)
{
	for (int i = 0, sig; i < 200; i++) {
		REQUIRE(sigwait(&io, &sig) == 0 && sig == SIGIO);
		sem_post(&taken);
	}
	return p;
}
int main(void)
{
	sigset_t pending;
	sigaddset(&io, SIGIO);
	sigprocmask(SIG_BLOCK, &io, NULL);
	REQUIRE(kill(getpid(), SIGIO) == 0); /* before anyone waits */
	sigpending(&pending);
	REQUIRE(sigismember(&pending, SIGIO));
	pthread_t threads[] = {start(worker, NULL), start(waiter, NULL)};
	for (int i = 0; i < 200; i++) {
		REQUIRE(sem_wait(&taken) == 0 && poll(NULL, 0, 1) == 0);
		REQUIRE(i == 199 || (i % 2 ? kill(getpid(), SIGIO) : pthread_kill(threads[1], SIGIO)) == 0);
	}
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}
