/* Two thousand threads that sleep, beside two that work in fits, for a second. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *sleeper(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void *worker(void *unused)
{
	for (;;) {
		for (volatile int i = 0; i < 1000000; i++) {
		}
		usleep(2000);
	}
	return unused;
}

int main(void)
{
	for (int i = 0; i < 2002; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, i < 2000 ? sleeper : worker, NULL) != 0)
			abort();
	}
	sleep(1);
}
