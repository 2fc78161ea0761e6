/* memory SCENE: programs whose heaps are known. Sizes are in MB of 10^6 bytes. */
#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <selfprof/profile.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "host.h"

#pragma weak selfprof_start
#pragma weak selfprof_stop
#pragma weak selfprof_mark

#define MB 1000000L
#define SMALL 4000L

static void *volatile sink;

/* Blocks in a list, so that they can be freed. */
#define FILL(bytes, size)                                     \
	void **list = NULL;                                   \
	for (long done = 0; done < (bytes); done += (size)) { \
		void **block = malloc(size);                  \
		REQUIRE(block);                               \
		*block = list;                                \
		sink = list = block;                          \
	}

static void *empty(void *list)
{
	for (void *next; list; list = next) {
		next = *(void **)list;
		free(list);
	}
	return NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it makes a definition
#define SITE(name)                   \
	NAMED void *name(long bytes) \
	{                            \
		FILL(bytes, SMALL)   \
		return list;         \
	}
// NOLINTEND(bugprone-macro-parentheses)
SITE(hold)
SITE(early)
SITE(in_pause)
SITE(late)
SITE(cache)
SITE(drip)
SITE(in_child)

NAMED void churn(long bytes)
{
	for (long done = 0; done < bytes; done += 1000)
		free(sink = malloc(1000));
}

NAMED void leak(long bytes)
{
	for (long done = 0; done < bytes; done += 10 * SMALL)
		sink = realloc(sink = malloc(100), 10 * SMALL);
}

static void mark(const char *name)
{
	if (selfprof_mark)
		selfprof_mark(name);
}

static void three_habits(void)
{
	churn(2000 * MB);
	mark("churned");
	void *held = hold(400 * MB);
	usleep(30000);
	mark("held");
	usleep(30000);
	pthread_join(start(empty, held), NULL);
	leak(200 * MB);
}

static void killed(void)
{
	three_habits();
	raise(SIGKILL);
}

static void trends(void)
{
	cache(60 * MB);
	for (int i = 0; i < 100; i++) {
		drip(MB);
		burn(6);
	}
}

static void paused(void)
{
	void *first = early(60 * MB);

	hold(40 * MB);
	selfprof_stop();
	empty(first);
	in_pause(50 * MB);
	churn(100 * MB);
	selfprof_start();
	late(30 * MB);
}

/* Long enough for several dumps. It waits at the end for its input to close. */
static void long_run(void)
{
	void *first = early(60 * MB);

	hold(100 * MB);
	for (int i = 0; i < 60; i++) {
		churn(20 * MB);
		burn(10);
		first = i == 30 ? empty(first) : first;
	}
	late(50 * MB);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF) {
	}
}

static void forks(void)
{
	void *inherited = hold(100 * MB);

	if (fork() == 0) {
		empty(inherited);
		in_child(50 * MB);
		exit(0);
	}
	wait(NULL);
}

static void maps(void)
{
	hold(5 * MB);
	memset(mmap(NULL, 200 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 200 * MB);
}

/* The allocator has its memory already, so only the profiler's table meets the limit. */
static void cramped(void)
{
	mallopt(M_TRIM_THRESHOLD, 1 << 30);
	mallopt(M_MMAP_MAX, 0);
	free(sink = malloc(100 * MB));
	FILE *statm = fopen("/proc/self/statm", "r");
	char line[128];
	REQUIRE(statm && fgets(line, sizeof line, statm));
	rlim_t limit = strtoul(line, NULL, 10) * getpagesize() + 6 * MB;
	REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
	FILL(16 * MB, 32)
}

#define BY(name, call)                    \
	NAMED void by_##name(size_t size) \
	{                                 \
		REQUIRE(sink = (call));   \
	}
BY(malloc, malloc(size))
BY(calloc, calloc(size / 64, 64))
BY(realloc, realloc(sink = malloc(7), size))
BY(reallocarray, reallocarray(sink = malloc(7), size / 64, 64))
BY(aligned_alloc, aligned_alloc(64, size))
BY(memalign, memalign(64, size))
BY(valloc, valloc(size))

NAMED void by_posix_memalign(size_t size)
{
	void *block;

	REQUIRE(posix_memalign(&block, 4096, size) == 0 && (uintptr_t)block % 4096 == 0);
	sink = block;
}

static int last_errno;

NAMED void fails_to_grow(size_t size)
{
	static volatile size_t huge = SIZE_MAX / 2 - 4096;
	void *block = sink = malloc(size), *aligned = NULL;

	errno = 0;
	REQUIRE(!realloc(sink, huge));
	last_errno = errno;
	errno = 0;
	REQUIRE(!reallocarray(sink, huge, 4) && errno == ENOMEM);
	REQUIRE(!(sink = calloc(huge, 4)) && !(sink = malloc(huge)) &&
	        posix_memalign(&aligned, 3, 8) == EINVAL);
	sink = block;
}

static void *kept_until_exit;

__attribute__((destructor)) static void free_at_exit(void)
{
	empty(kept_until_exit);
}

static void family(void)
{
	void (*const ways[])(size_t) = {by_malloc,       by_calloc,         by_realloc,
	                                by_reallocarray, by_aligned_alloc,  by_memalign,
	                                by_valloc,       by_posix_memalign, fails_to_grow};

	for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
		for (int round = 0; round < 3; round++) {
			ways[i](6400);
			if (round)
				free(sink);
		}
	}
	printf("errno %d\n", last_errno);
	kept_until_exit = hold(3 * SMALL);
	errno = EDOM;
	feclearexcept(FE_ALL_EXCEPT);
	churn(5 * MB);
	REQUIRE(errno == EDOM && !fetestexcept(FE_ALL_EXCEPT));
}

#define OF_SIZE(size)                                                                    \
	NAMED void of_##size(void)                                                       \
	{                                                                                \
		for (long i = 0; i < ((size) < 1000 ? 40 * MB : 400 * MB) / (size); i++) \
			free(sink = malloc(size));                                       \
	}
OF_SIZE(8)
OF_SIZE(5000)
OF_SIZE(70000)
OF_SIZE(100000000)

static void sizes(void)
{
	of_8();
	of_5000();
	of_70000();
	of_100000000();
}

static void *volatile passed[64];

NAMED void *trade(void *seed)
{
	for (uintptr_t i = 0, x = (uintptr_t)seed; i < 100000; i++) {
		x = x * 6364136223846793005 + 1;
		void *got = __atomic_exchange_n(&passed[x >> 58], malloc(100), __ATOMIC_ACQ_REL);
		free(i % 2 ? got : realloc(got, 100 + (x >> 56)));
	}
	return NULL;
}

/* Threads free each other's blocks, whose addresses come round again at once. */
static void trades(void)
{
	pthread_t threads[4];

	for (long i = 0; i < 4; i++)
		threads[i] = start(trade, (void *)i);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	for (int i = 1; i < 64; i++)
		free(passed[i]);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {{"habits", three_habits}, {"killed", killed}, {"trends", trends}, {"paused", paused},
	              {"long", long_run},       {"forks", forks},   {"maps", maps},     {"cramped", cramped},
	              {"family", family},       {"sizes", sizes},   {"trades", trades}};

	for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
