/* pool THREADS WORK_MS IDLE_MS BUSY_MS: starts threads that each work a little and then wait. The main
 * thread sleeps, and then works. Prints the CPU used during the sleep, and resident memory at each stage. */
#include <semaphore.h>

#include "bench.h"

#define READINGS 20
#define SETTLE_MS 200

static sem_t worked;
static double work_ms;

/* Not statm, whose counts may lag by many pages for each CPU. */
static long resident_kb(void)
{
	char text[4096] = "";
	int fd = open("/proc/self/smaps_rollup", O_RDONLY);

	REQUIRE(fd >= 0 && read(fd, text, sizeof text - 1) > 0);
	close(fd);
	const char *line = strstr(text, "\nRss:");
	REQUIRE(line);
	return atol(line + strlen("\nRss:"));
}

static void *work_then_wait(void *unused)
{
	burn(work_ms);
	sem_post(&worked);
	for (;;)
		pause();
	return unused;
}

static void sleep_for(long ms)
{
	struct timespec left = {ms / 1000, ms % 1000 * 1000000};

	while (nanosleep(&left, &left) != 0) {
	}
}

static double idle_share(long ms)
{
	sleep_for(SETTLE_MS);
	double cpu = ms_on(CLOCK_PROCESS_CPUTIME_ID), elapsed = ms_on(CLOCK_MONOTONIC);
	sleep_for(ms);
	return (ms_on(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (ms_on(CLOCK_MONOTONIC) - elapsed);
}

/* The peak, since a profiler may map and drop its output a piece at a time. */
static long peak_kb_while_busy(double ms)
{
	long peak = 0;

	for (int i = 0; i < READINGS; i++) {
		burn(ms / READINGS);
		long now = resident_kb();
		peak = now > peak ? now : peak;
	}
	return peak;
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 5);
	long idle_ms = atol(argv[3]), busy_ms = atol(argv[4]);

	work_ms = atof(argv[2]);
	sem_init(&worked, 0, 0);
	burn(50);
	printf("alone_kb %ld\n", resident_kb());
	for (int i = atoi(argv[1]); i > 0; i--) {
		start(work_then_wait, NULL);
		while (sem_wait(&worked) != 0) {
		}
	}
	printf("pool_kb %ld\n", resident_kb());
	if (idle_ms)
		printf("idle_share %f\n", idle_share(idle_ms));
	if (busy_ms) {
		printf("first_half_kb %ld\n", peak_kb_while_busy(busy_ms / 2.0));
		printf("second_half_kb %ld\n", peak_kb_while_busy(busy_ms / 2.0));
	}
	return 0;
}
