/* A preload that gives each thread an overflow signal and does nothing with it: the least that any profiler
 * of this design can cost. With TIME_LIBUNWIND the handler times unw_backtrace instead.
 * BENCH_TRAP, if set, chooses perf's sigtrap over SIGIO.
 * BENCH_HZ is the rate; at exit "signals nanoseconds" is appended to the file BENCH_TALLY, if that is set. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "bench.h"

#ifdef TIME_LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>
/* selfprof counts a preempted call of its own handler as this long. */
#define LONGEST_CALL_NS 2000000
#endif

static uint64_t period_ns, signals, spent_ns;
static int by_trap;
static pthread_key_t event_key;
static int (*next_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static void on_overflow(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	__atomic_fetch_add(&signals, 1, __ATOMIC_RELAXED);
#ifdef TIME_LIBUNWIND
	void *frames[2048];
	int saved_errno = errno;
	uint64_t before = now_ns();

	unw_backtrace(frames, sizeof frames / sizeof *frames);
	uint64_t spent = now_ns() - before;
	__atomic_fetch_add(&spent_ns, spent < LONGEST_CALL_NS ? spent : LONGEST_CALL_NS, __ATOMIC_RELAXED);
	errno = saved_errno;
#endif
}

static void open_event(void)
{
	struct perf_event_attr attr = {.size = sizeof attr,
	                               .type = PERF_TYPE_SOFTWARE,
	                               .config = PERF_COUNT_SW_TASK_CLOCK,
	                               .sample_period = period_ns,
	                               .exclude_kernel = 1,
	                               .exclude_hv = 1,
	                               .remove_on_exec = 1,
	                               .sigtrap = by_trap};
	struct f_owner_ex owner = {F_OWNER_TID, gettid()};
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	REQUIRE(fd >= 0);
	if (!by_trap)
		REQUIRE(fcntl(fd, F_SETOWN_EX, &owner) == 0 && fcntl(fd, F_SETSIG, SIGIO) == 0 &&
		        fcntl(fd, F_SETFL, O_ASYNC) == 0);
	pthread_setspecific(event_key, (void *)(intptr_t)(fd + 1));
}

static void close_event(void *fd_plus_one)
{
	close((int)(intptr_t)fd_plus_one - 1);
}

struct entry {
	void *(*run)(void *);
	void *argument;
};

static void *enter(void *given)
{
	struct entry entry = *(struct entry *)given;

	free(given);
	open_event();
	return entry.run(entry.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *argument)
{
	struct entry *entry = malloc(sizeof *entry);

	REQUIRE(entry && next_create);
	*entry = (struct entry){run, argument};
	return next_create(thread, attr, enter, entry);
}

__attribute__((constructor)) static void begin(void)
{
	struct sigaction action = {.sa_sigaction = on_overflow, .sa_flags = SA_SIGINFO | SA_RESTART};
	const char *rate = getenv("BENCH_HZ");

	period_ns = 1000000000 / (rate ? atoi(rate) : 1000);
	by_trap = getenv("BENCH_TRAP") != NULL;
	next_create = dlsym(RTLD_NEXT, "pthread_create");
	sigfillset(&action.sa_mask);
	REQUIRE(sigaction(by_trap ? SIGTRAP : SIGIO, &action, NULL) == 0 &&
	        pthread_key_create(&event_key, close_event) == 0);
#ifdef TIME_LIBUNWIND
	/* libunwind starts up on its first call, which is no part of a sample's cost. */
	unw_backtrace((void *[4]){0}, 4);
#endif
	open_event();
}

__attribute__((destructor)) static void end(void)
{
	const char *path = getenv("BENCH_TALLY");
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;

	if (fd >= 0)
		dprintf(fd, "%lu %lu\n", signals, spent_ns);
}
