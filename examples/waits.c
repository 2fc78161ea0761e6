/* A program that is slow without being busy: workers queue for a lock, whose holder reads a slow pipe.
 * An ordinary profile of it is all but empty; one of wall time shows both waits.
 *
 *   cc -O2 -g waits.c -o waits -pthread && selfprof record --wall -- ./waits
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 3, JOBS_EACH = 10 };

static pthread_mutex_t prices_lock = PTHREAD_MUTEX_INITIALIZER;
static int total;

/* Takes 30 ms over each answer. It stands for a distant service, and so is kept out of the profile. */
static FILE *start_supplier(void)
{
	return popen("unset LD_PRELOAD; exec sh -c 'while sleep 0.03 && echo 7; do :; done 2>/dev/null'",
	             "r");
}

static int fetch_price(FILE *supplier)
{
	char line[16];

	return fgets(line, sizeof(line), supplier) ? (int)strtol(line, NULL, 10) : 0;
}

/* The mistake: the lock is held across the read. */
static void add_price(FILE *supplier)
{
	pthread_mutex_lock(&prices_lock);
	total += fetch_price(supplier);
	pthread_mutex_unlock(&prices_lock);
}

static void *work(void *supplier)
{
	for (int job = 0; job < JOBS_EACH; job++) {
		add_price(supplier);
		usleep(1000);
	}
	return NULL;
}

int main(void)
{
	FILE *supplier = start_supplier();
	pthread_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++) {
		if (!supplier || pthread_create(&workers[i], NULL, work, supplier)) {
			fputs("cannot start\n", stderr);
			return EXIT_FAILURE;
		}
	}
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	pclose(supplier);
	printf("the total is %d\n", total);
	return EXIT_SUCCESS;
}
