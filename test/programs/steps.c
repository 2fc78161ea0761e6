/* Does the steps that its arguments name, or else the lines of its input: NAME or NAME=VALUE. After each it
 * prints the name, the result, the times of day at its start and end, and the time it was blocked, in ms.
 * The profiler's API is linked if LINKED is defined, and otherwise optional. */
#ifndef LINKED
#define SELFPROF_OPTIONAL
#endif
#include "host.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <selfprof/profile.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "filters.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t gate;
static pthread_t background;

static void *run_step(void *step);

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

#define STEP(name) NAMED static long name(__attribute__((unused)) char *value)
#define BURNER(name)                 \
	STEP(name)                   \
	{                            \
		burn(number(value)); \
		return 0;            \
	}

BURNER(first)
BURNER(second)
BURNER(third)

NAMED static void right(uint64_t path, int depth);

NAMED static void left(uint64_t path, int depth)
{
	if (depth)
		(path & 1 ? left : right)(path >> 1, depth - 1);
	else
		burn(0.2);
}

NAMED static void right(uint64_t path, int depth)
{
	left(path, depth);
}

/* Hardly ever the same stack twice, so that the dump grows fast. */
STEP(varied)
{
	static uint64_t path = 1;

	for (double end = ms_on(CLOCK_THREAD_CPUTIME_ID) + number(value);
	     ms_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
		path = path * 6364136223846793005u + 1442695040888963407u;
		left(path >> 24, 40);
	}
	return 0;
}

/* Runs for a time by the calendar, however little of the CPU it gets. Returns the CPU time. */
STEP(busy)
{
	double cpu = ms_on(CLOCK_THREAD_CPUTIME_ID);

	for (double end = ms_on(CLOCK_MONOTONIC) + number(value); ms_on(CLOCK_MONOTONIC) < end;)
		burn(1);
	return (long)(ms_on(CLOCK_THREAD_CPUTIME_ID) - cpu);
}

STEP(busy_again)
{
	return busy(value);
}

STEP(touch)
{
	size_t page = getpagesize(), size = number(value) * page;
	volatile char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)pages, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		pages[at] = 1;
	return 0;
}

NAMED static void poke_odd(volatile char *page, long path);

/* Each path gives a stack of its own. */
NAMED static void poke(volatile char *page, long path)
{
	if (path > 1)
		(path & 1 ? poke_odd : poke)(page, path / 2);
	else
		*page = 1;
}

NAMED static void poke_odd(volatile char *page, long path)
{
	poke(page, path);
}

/* Takes that many page faults, 100 us apart. */
STEP(touch_slowly)
{
	size_t size = getpagesize();
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (long i = number(value); i > 0; i--) {
		poke(page, i);
		madvise(page, size, MADV_DONTNEED);
		for (double end = ms_on(CLOCK_MONOTONIC) + 0.1; ms_on(CLOCK_MONOTONIC) < end;) {
		}
	}
	return 0;
}

STEP(nap)
{
	REQUIRE(usleep(number(value) * 1000) == 0);
	return 0;
}

STEP(polls)
{
	for (long i = number(value); i > 0; i--)
		REQUIRE(poll(NULL, 0, 10) == 0);
	return 0;
}

/* A frame whose size is not in its prologue. */
STEP(nap_under_alloca)
{
	char *copy = __builtin_alloca(strlen(value) + 5000);

	return nap(memcpy(copy, value, strlen(value) + 1));
}

STEP(lock)
{
	return pthread_mutex_lock(&mutex);
}

STEP(unlock)
{
	return pthread_mutex_unlock(&mutex);
}

STEP(thread)
{
	return pthread_join(start(run_step, value), NULL);
}

STEP(spawn)
{
	background = start(run_step, strdup(value));
	return 0;
}

STEP(join)
{
	return pthread_join(background, NULL);
}

/* Two threads meet here; one may then do a step. */
STEP(meet)
{
	pthread_barrier_wait(&gate);
	if (*value)
		run_step(value);
	return 0;
}

STEP(child)
{
	pid_t pid = fork();

	if (pid == 0) {
		run_step(value);
		exit(0);
	}
	return status_of(pid);
}

STEP(shell)
{
	return system(value);
}

/* Not by stat, for which the library's thread makes way. */
STEP(threads)
{
	DIR *tasks = opendir("/proc/self/task");
	long count = 0;

	REQUIRE(tasks);
	for (struct dirent *task; (task = readdir(tasks));)
		count += task->d_name[0] != '.';
	closedir(tasks);
	return count;
}

STEP(resident)
{
	char line[128] = "";
	FILE *file = fopen("/proc/self/statm", "r");

	REQUIRE(file && fgets(line, sizeof line, file));
	fclose(file);
	return number(strchr(line, ' ')) * getpagesize();
}

/* Returns how many times the signal has come, once it has. */
static volatile sig_atomic_t caught;
static void count_signal(int signal)
{
	(void)signal;
	caught++;
}

STEP(catch)
{
	return sigaction(number(value),
	                 &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL);
}

STEP(signals)
{
	while (!caught)
		usleep(1000);
	usleep(100000);
	return caught;
}

/* Forbids perf_event_open and process_vm_readv, by death or by an error, to the programs it then runs. */
STEP(forbid)
{
	install_filter((int[]){SYS_perf_event_open, SYS_process_vm_readv}, 2,
	               strcmp(value, "kill") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS,
	               SECCOMP_RET_ALLOW);
	return 0;
}

static long label(char *value)
{
	char *key = strsep(&value, "=");

	return selfprof_label_set(key, value);
}

/* Under a filter that kills for any system call but the two that end the thread. */
STEP(label_without_calls)
{
	long result = 0;

	selfprof_label_set("warm", "up");
	install_filter((int[]){SYS_exit_group, SYS_rt_sigreturn}, 2, SECCOMP_RET_ALLOW,
	               SECCOMP_RET_KILL_PROCESS);
	for (int i = 0; i < 1000; i++)
		result |= selfprof_label_set("request", i % 2 ? "odd" : "even") | selfprof_label_clear();
	return syscall(SYS_exit_group, result ? 1 : 42);
}

/* clang-format off */
static long perform_simple(const char *name, char *value)
{
#define IF(word, action) if (strcmp(name, word) == 0) return (action)
	IF("pid", getpid());
	IF("raise", raise(number(value)));
	IF("unshare", unshare(CLONE_NEWUSER) ? -errno : 0);
	IF("setuid", setuid(number(value)));
	IF("leave", (pthread_exit(NULL), 0));
	IF("start", selfprof_start());
	IF("stop", selfprof_stop());
	IF("status", selfprof_status());
	IF("snapshot", selfprof_snapshot(value));
	IF("frequency", selfprof_set_frequency(number(value)));
	IF("label", label(value));
	IF("unlabel", selfprof_label_clear());
	IF("mark", selfprof_mark(value));
	_exit(98);
}

#define ROW(name) {#name, name}
static const struct {
	const char *name;
	long (*perform)(char *value);
} steps[] = {
	ROW(first), ROW(second), ROW(third), ROW(varied), ROW(busy), ROW(busy_again), ROW(touch), ROW(nap),
	ROW(polls), ROW(nap_under_alloca), ROW(lock), ROW(unlock), ROW(thread), ROW(spawn), ROW(join), ROW(meet),
	ROW(child), ROW(shell), ROW(threads), ROW(resident), ROW(catch), ROW(signals), ROW(forbid),
	ROW(label_without_calls), ROW(touch_slowly),
};
/* clang-format on */

/* Time on a CPU or waiting for one. */
static double unblocked_ms(void)
{
	char line[128] = "0 0";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	if (fd >= 0) {
		REQUIRE(read(fd, line, sizeof line - 1) > 0);
		close(fd);
	}
	return ms_on(CLOCK_THREAD_CPUTIME_ID) + number(strchr(line, ' ')) / 1e6;
}

NAMED static void *run_step(void *step)
{
	char *value = step, *name = strsep(&value, "=");
	double unblocked = unblocked_ms(), from = ms_on(CLOCK_REALTIME), until;
	size_t i = 0, count = sizeof steps / sizeof *steps;
	long result;

	while (i < count && strcmp(steps[i].name, name) != 0)
		i++;
	value = value ? value : name + strlen(name);
	result = i < count ? steps[i].perform(value) : perform_simple(name, value);
	until = ms_on(CLOCK_REALTIME);
	printf("%s %ld %.3f %.3f %.3f\n", name, result, from, until,
	       until - from - (unblocked_ms() - unblocked));
	fflush(stdout);
	return NULL;
}

int main(int argc, char **argv)
{
	char line[4096];

	pthread_barrier_init(&gate, NULL, 2);
	for (int i = 1; i < argc; i++)
		run_step(argv[i]);
	while (argc == 1 && fgets(line, sizeof line, stdin)) {
		line[strcspn(line, "\n")] = '\0';
		run_step(line);
	}
	return 0;
}
