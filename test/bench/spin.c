/* spin DEPTH THREADS WARM_US MEASURED_US: spins on the clock under DEPTH different functions, and adds up
 * the time taken from it. Threads take turns on one CPU: all warm up, and then all are measured. */
#include <semaphore.h>

#include "bench.h"

#define SHORTEST_GAP_NS 1000
/* Longer than this, a hypervisor had the CPU. */
#define LONGEST_GAP_NS 2000000
#define MOST_THREADS 4096

static int depth, threads;
static uint64_t warm_ns, measured_ns;
static sem_t turns[MOST_THREADS];
static struct tally {
	uint64_t spun_ns, taken_ns;
} warm, measured;

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/* A gap in which the CPU went to another process is left out of both sums. */
NAMED static void spin(struct tally *tally, uint64_t length)
{
	uint64_t spun = 0, taken = 0;
	long seen = preemptions();

	for (uint64_t before = now_ns(), now; spun < length; before = now) {
		now = now_ns();
		uint64_t gap = now - before;
		if (gap > SHORTEST_GAP_NS) {
			long earlier = seen;

			seen = preemptions();
			gap = seen == earlier && gap < LONGEST_GAP_NS ? gap : 0;
			taken += gap;
			now = now_ns();
		}
		spun += gap;
	}
	tally->spun_ns += spun;
	tally->taken_ns += taken;
}

static void pass_turn(int self)
{
	sem_post(&turns[(self + 1) % threads]);
	while (sem_wait(&turns[self]) != 0) {
	}
}

/* The last turn keeps the threads' exits out of the measurement. */
NAMED static void take_turns(int self)
{
	while (sem_wait(&turns[self]) != 0) {
	}
	spin(&warm, warm_ns);
	pass_turn(self);
	spin(&measured, measured_ns);
	pass_turn(self);
	sem_post(&turns[(self + 1) % threads]);
}

/* clang-format off */
#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define SIXTY_FOUR(f, n) \
	EIGHT(f, n##0) EIGHT(f, n##1) EIGHT(f, n##2) EIGHT(f, n##3) \
	EIGHT(f, n##4) EIGHT(f, n##5) EIGHT(f, n##6) EIGHT(f, n##7)
#define EACH_LEVEL(f) SIXTY_FOUR(f, 00) SIXTY_FOUR(f, 01) SIXTY_FOUR(f, 02) SIXTY_FOUR(f, 03)
/* clang-format on */
#define LEVELS 256

static void (*const levels[LEVELS])(int);

/* Frames differ in size, and 200 of them fit in the 8 KiB of stack that perf copies. */
#define DEFINE_LEVEL(n)                                             \
	NAMED static void level_##n(int self)                       \
	{                                                           \
		volatile char locals[1 + (n) % 3 * 16];             \
		locals[0] = 0;                                      \
		((n) ? levels[(n) ? (n)-1 : 0] : take_turns)(self); \
		(void)locals[0];                                    \
	}
#define LIST_LEVEL(n) level_##n,

EACH_LEVEL(DEFINE_LEVEL)
static void (*const levels[LEVELS])(int) = {EACH_LEVEL(LIST_LEVEL)};

static void *descend(void *self)
{
	levels[depth - 1]((int)(intptr_t)self);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t others[MOST_THREADS];

	REQUIRE(argc == 5);
	depth = atoi(argv[1]);
	int count = threads = atoi(argv[2]);
	warm_ns = atol(argv[3]) * 1000;
	measured_ns = atol(argv[4]) * 1000;
	REQUIRE(depth >= 1 && depth <= LEVELS && count >= 1 && count <= MOST_THREADS);
	pin();
	for (int i = 0; i < count; i++)
		sem_init(&turns[i], 0, i == 0);
	for (intptr_t i = 1; i < count; i++)
		others[i] = start(descend, (void *)i);
	descend(NULL);
	for (int i = 1; i < count; i++)
		pthread_join(others[i], NULL);
	printf("taken_share %.6f\nspun_ns %lu\n", (double)measured.taken_ns / measured.spun_ns,
	       warm.spun_ns + measured.spun_ns);
	return 0;
}
