/* What the tests of the event API share. They run against the real kernel. */
#ifndef SELFPROF_TEST_EVENTS_H
#define SELFPROF_TEST_EVENTS_H

#include "unit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <selfprof.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* In a forked child, where cmocka's assertions must not run. */
#define CHILD_CHECK(ok)                                                                              \
	do {                                                                                         \
		if (!(ok)) {                                                                         \
			fprintf(stderr, "line %d: %s; %s\n", __LINE__, #ok, selfprof_event_error()); \
			_exit(1);                                                                    \
		}                                                                                    \
	} while (0)

/* Skips the test unless the kernel opens this event, in user mode, and lets it run. The product is not asked.
 * A `cpu` other than -1 means all of that CPU's tasks. */
static inline void need_from_kernel(const char *what, struct perf_event_attr attr, int cpu)
{
	uint64_t count_and_time_running[2] = {0};
	char reason[200];

	attr.size = sizeof(attr);
	attr.exclude_kernel = attr.exclude_hv = 1;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;

	int fd = (int)syscall(SYS_perf_event_open, &attr, cpu < 0 ? 0 : -1, cpu, -1, 0);

	snprintf(reason, sizeof(reason), "perf_event_open gives no %s here: %s", what,
	         fd < 0 ? strerror(errno) : "it opens, but is never scheduled");
	if (fd < 0)
		SKIP(reason);
	for (int tries = 0; tries < 10000 && !count_and_time_running[1]; tries++)
		assert_int_equal(read(fd, count_and_time_running, sizeof(count_and_time_running)),
		                 sizeof(count_and_time_running));
	close(fd);
	if (!count_and_time_running[1])
		SKIP(reason);
}

static inline void need_perf(void)
{
	struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};

	need_from_kernel("task-clock", clock, -1);
}

static inline struct selfprof_event *must_open(const char *name, const struct selfprof_event_opts *opts)
{
	need_perf();

	struct selfprof_event *event = selfprof_event_open(name, opts);

	if (!event)
		fail_msg("%s", selfprof_event_error());
	return event;
}

static inline struct selfprof_event_list *must_open_list(const char *names,
                                                         const struct selfprof_event_opts *opts)
{
	need_perf();

	struct selfprof_event_list *list = selfprof_event_list_open(names, opts);

	if (!list)
		fail_msg("%s", selfprof_event_error());
	return list;
}

static inline struct selfprof_count count_of(const struct selfprof_event *event)
{
	struct selfprof_count count;

	assert_int_equal(selfprof_event_read(event, &count), 0);
	return count;
}

static inline double thread_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Uses CPU time, nearly all of it in user mode. */
static inline void burn(double ms)
{
	for (double end = thread_ms() + ms; thread_ms() < end;)
		for (int i = 0; i < 50000; i++)
			__asm__ volatile("");
}

static inline char *fresh_pages(size_t count)
{
	char *pages =
		mmap(NULL, count * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		abort();
	madvise(pages, count * getpagesize(), MADV_NOHUGEPAGE);
	return pages;
}

/* One fault a page, and none for a sanitizer's shadow of it. */
__attribute__((no_sanitize("address"))) static inline void touch(volatile char *pages, size_t count)
{
	for (size_t i = 0, size = getpagesize(); i < count; i++)
		pages[i * size] = 1;
}

static inline void cause_faults(size_t count)
{
	char *pages = fresh_pages(count);

	touch(pages, count);
	munmap(pages, count * getpagesize());
}

static inline int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static inline int count_ring_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), maps))
		count += strstr(line, "[perf_event]") != NULL;
	fclose(maps);
	return count;
}

static inline int status_of(pid_t child)
{
	int status = -1;

	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static inline void need_two_cpus(int cpus[2])
{
	cpu_set_t allowed;
	int count = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && count < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[count++] = cpu;
	if (count < 2)
		SKIP("only one CPU may be used");
}

/* Does the work on that CPU. */
static inline void on_cpu(int cpu, void (*work)(size_t), size_t amount)
{
	cpu_set_t before, only;

	sched_getaffinity(0, sizeof(before), &before);
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	assert_int_equal(sched_setaffinity(0, sizeof(only), &only), 0);
	work(amount);
	sched_setaffinity(0, sizeof(before), &before);
}

/* A thread that waits to be told, causes some faults, and ends. */
struct worker {
	pthread_t thread;
	pthread_barrier_t gate;
	pid_t tid;
	size_t faults;
};

static inline void *worker_run(void *data)
{
	struct worker *worker = data;

	worker->tid = gettid();
	pthread_barrier_wait(&worker->gate);
	pthread_barrier_wait(&worker->gate);
	cause_faults(worker->faults);
	return NULL;
}

static inline pid_t worker_start(struct worker *worker, size_t faults)
{
	worker->faults = faults;
	pthread_barrier_init(&worker->gate, NULL, 2);
	assert_int_equal(pthread_create(&worker->thread, NULL, worker_run, worker), 0);
	pthread_barrier_wait(&worker->gate);
	return worker->tid;
}

static inline void worker_finish(struct worker *worker)
{
	pthread_barrier_wait(&worker->gate);
	pthread_join(worker->thread, NULL);
}

#endif
