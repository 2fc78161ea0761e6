/* Three threads queue for a lock whose holder sleeps, while the main thread reads a pipe. */
#include <pthread.h>
#include <unistd.h>

enum { WORKERS = 3, ROUNDS = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int done[2];

static __attribute__((noinline)) int update_balance(void)
{
	pthread_mutex_lock(&lock);
	usleep(25000);
	return pthread_mutex_unlock(&lock) == 0;
}

static void *serve_requests(void *unused)
{
	for (int i = 0; i < ROUNDS && update_balance(); i++) {
	}
	return write(done[1], "x", 1) == 1 ? NULL : unused;
}

int main(void)
{
	pthread_t workers[WORKERS];
	char byte;

	if (pipe(done))
		return 1;
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, serve_requests, NULL);
	if (read(done[0], &byte, 1) != 1)
		return 1;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	return 0;
}
