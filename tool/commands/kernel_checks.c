/* Tries what the library asks of the kernel, in the way that the library asks it. */
#include "base/readable.h"
#include "commands/checks.h"
#include "common/base/process.h"
#include "common/event/names.h"
#include "common/event/perf.h"
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#define TRIAL (100 * MILLISECOND)
#define ON_TIMERS "Sampling falls back to CPU timers, at the kernel's tick rate"

enum { ENOUGH_THREADS = 256, ENOUGH_DESCRIPTORS = 64 };

static volatile sig_atomic_t signal_count;

static void count_signal(int number)
{
	(void)number;
	signal_count++;
}

static void count_signals(void)
{
	sigset_t only;

	sigaction(SIGIO, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL);
	sigemptyset(&only);
	sigaddset(&only, SIGIO);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static struct perf_event_attr attr_of(const char *name)
{
	struct event_spec spec = {0};
	char why[384];

	event_names_parse(name, &spec, 1, why, sizeof(why));
	return spec.attr;
}

/* Returns a descriptor, or concludes with the kernel's reason and `consequence`. */
static int open_event(struct finding *finding, struct perf_event_attr *attr, const char *consequence)
{
	int fd = perf_open(attr, 0, -1, -1, true);
	char why[384];

	if (fd < 0) {
		event_explain(attr, -fd, why, sizeof(why));
		conclude(finding, VERDICT_LIMITED, "%s. %s", why, consequence);
	}
	return fd;
}

/* For checks that come after check_perf_events, which has given the reason. */
static int open_clock(struct finding *finding, struct perf_event_attr *attr)
{
	int fd = perf_open(attr, 0, -1, -1, true);

	if (fd < 0)
		conclude(finding, VERDICT_LIMITED, "not tried, for want of perf events");
	return fd;
}

static char *first_line_of(const char *path)
{
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(g_strdelimit(text, "\n", '\0'))
	                                                    : NULL;
}

void check_perf_events(struct finding *finding)
{
	g_autofree char *paranoid = first_line_of("/proc/sys/kernel/perf_event_paranoid");
	struct perf_event_attr attr = attr_of("task-clock");

	if (open_event(finding, &attr, ON_TIMERS ", and there are no counters") >= 0)
		conclude(finding, VERDICT_OK, "task-clock opens; perf_event_paranoid is %s",
		         paranoid ? paranoid : "hidden");
}

void check_overflow_signal(struct finding *finding)
{
	struct perf_event_attr attr = attr_of("task-clock");
	const int expected = TRIAL / MILLISECOND;
	int fd, error;

	attr.sample_period = MILLISECOND;
	count_signals();
	if ((fd = open_clock(finding, &attr)) < 0)
		return;
	if ((error = perf_route(fd, SIGIO, F_OWNER_TID, sys_gettid())) < 0) {
		conclude(finding, VERDICT_LIMITED, "overflows cannot be sent to a thread: %s. " ON_TIMERS,
		         g_strerror(-error));
		return;
	}
	spin_for(TRIAL);
	close(fd);
	conclude(finding, signal_count < expected / 2 ? VERDICT_LIMITED : VERDICT_OK,
	         "%d arrived, for %d periods of CPU time%s", signal_count, expected,
	         signal_count < expected / 2
	                 ? "; raise kernel.perf_event_max_sample_rate, or set SELFPROF_SOURCE=timer"
	                 : "");
}

void check_remove_on_exec(struct finding *finding)
{
	struct perf_event_attr attr = attr_of("task-clock");

	attr.remove_on_exec = 1;
	if (open_clock(finding, &attr) < 0)
		return;
	if (attr.remove_on_exec)
		conclude(finding, VERDICT_OK, "the kernel ends an event at exec");
	else
		conclude(
			finding, VERDICT_LIMITED,
			"this needs Linux 5.13. The library ends its events itself, and counters take in child processes");
}

void check_kernel_events(struct finding *finding)
{
	struct perf_event_attr attr = attr_of("context-switches");

	if (open_event(finding, &attr, "Counters see user mode alone; sampling is not affected") >= 0)
		conclude(finding, VERDICT_OK, "context-switches can be counted");
}

void check_hardware(struct finding *finding)
{
	struct perf_event_attr attr = attr_of("cycles");
	int fd = open_event(finding, &attr, "The default profile does not need one");
	uint64_t count = 0;

	if (fd < 0)
		return;
	spin_for(TRIAL / 10);
	if (read(fd, &count, sizeof(count)) == sizeof(count) && count)
		conclude(finding, VERDICT_OK, "cycles counted %s in %s", text_count(count).text,
		         text_duration((double)TRIAL / 10).text);
	else
		conclude(finding, VERDICT_LIMITED,
		         "cycles opens and counts nothing, as under some hypervisors; use task-clock");
}

void check_cpu_timer(struct finding *finding)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGIO};
	struct itimerspec every_tick = {to_timespec(MILLISECOND / 2), to_timespec(1)};
	struct timespec tick = {0};
	bool ticks = !clock_getres(thread_clock(0, CLOCK_USER), &tick) && tick.tv_nsec;
	timer_t timer;

	count_signals();
	if (timer_create(thread_clock(sys_gettid(), ticks ? CLOCK_USER_AND_SYSTEM : CLOCK_EXACT), &event,
	                 &timer) ||
	    timer_settime(timer, 0, &every_tick, NULL)) {
		conclude(
			finding, VERDICT_LIMITED,
			"a timer cannot be made: %s; see ulimit -i. System time is missing, and perf events have no fallback",
			g_strerror(errno));
		return;
	}
	spin_for(TRIAL);
	timer_delete(timer);
	if (!signal_count)
		conclude(finding, VERDICT_LIMITED,
		         "a timer never fired. System time is missing, and perf events have no fallback");
	else if (ticks)
		conclude(finding, VERDICT_OK, "%d signals in %s; the kernel's tick is %.0f Hz", signal_count,
		         text_duration(TRIAL).text, 1e9 / tick.tv_nsec);
	else
		conclude(finding, VERDICT_OK, "%d signals in %s", signal_count, text_duration(TRIAL).text);
}

static uint64_t system_time(void)
{
	uint64_t user = clock_read(thread_clock(0, CLOCK_USER));

	return clock_read(thread_clock(0, CLOCK_USER_AND_SYSTEM)) - user;
}

void check_system_time(struct finding *finding)
{
	g_autofree char *release = first_line_of("/proc/sys/kernel/osrelease");
	uint64_t before = system_time(), until = clock_read(CLOCK_THREAD_CPUTIME_ID) + TRIAL;
	char *rest = release;
	unsigned long version = release ? strtoul(release, &rest, 10) * 100 : 0;
	int zero = open("/dev/zero", O_RDONLY);
	static char buffer[1 << 20];

	if (release && *rest && version + strtoul(rest + 1, NULL, 10) < ARCH_QUIET_TIMERS_SINCE) {
		conclude(finding, VERDICT_LIMITED,
		         "not sampled before Linux %d.%d, where its timer would interrupt system calls",
		         ARCH_QUIET_TIMERS_SINCE / 100, ARCH_QUIET_TIMERS_SINCE % 100);
		return;
	}
	while (clock_read(CLOCK_THREAD_CPUTIME_ID) < until && read(zero, buffer, sizeof(buffer)) != 0) {
	}
	if (system_time() > before)
		conclude(finding, VERDICT_OK, "a thread's tick clocks tell it from user time");
	else
		conclude(
			finding, VERDICT_LIMITED,
			"the kernel does not tell it from user time, as under an emulator; profiles will not either");
}

void check_locked_memory(struct finding *finding)
{
	struct perf_event_attr attr = attr_of("task-clock");
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
	struct utsname system;
	int count = 0;

	if (geteuid() != 0 && uname(&system) == 0 && perf_shares_locked_memory(system.release))
		getrlimit(RLIMIT_MEMLOCK, &limit);
	rlim_t allowed = MAX(limit.rlim_cur / PERF_LOCKED_SHARE / sysconf(_SC_PAGESIZE), 1);

	attr.disabled = 1;
	for (; count < ENOUGH_THREADS && (rlim_t)count < allowed; count++) {
		int fd = open_clock(finding, &attr);

		if (fd < 0)
			return;
		if (mmap(NULL, sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED)
			break;
		close(fd);
	}
	if (count == ENOUGH_THREADS)
		conclude(finding, VERDICT_OK, "room for the events of %d threads at least", count);
	else
		conclude(
			finding, VERDICT_LIMITED,
			"room for the events of %d threads; raise ulimit -l. Further threads are sampled by CPU timers",
			count);
}

void check_descriptors(struct finding *finding)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	conclude(finding, limit.rlim_cur < ENOUGH_DESCRIPTORS ? VERDICT_LIMITED : VERDICT_OK,
	         "the limit is %s%s", text_count(limit.rlim_cur).text,
	         limit.rlim_cur < ENOUGH_DESCRIPTORS
	                 ? "; raise ulimit -n. A program that uses them all loses samples"
	                 : "; the library keeps one, and one for each counter");
}

static void *sleep_for_ever(void *tid)
{
	g_atomic_int_set((int *)tid, sys_gettid());
	for (;;)
		pause();
	return NULL;
}

static char *read_thread_file(int tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/self/task/%d/%s", tid, name);

	return first_line_of(path);
}

void check_thread_files(struct finding *finding)
{
	g_autofree char *call = NULL, *schedule = NULL;
	static int tid;
	pthread_t thread;
	int error = pthread_create(&thread, NULL, sleep_for_ever, &tid);

	if (error) {
		conclude(finding, VERDICT_LIMITED,
		         "a thread cannot start: %s; see ulimit -u. --wall and --counter-interval need one",
		         g_strerror(error));
		return;
	}
	do {
		g_usleep(1000);
		g_free(call);
		call = g_atomic_int_get(&tid) ? read_thread_file(tid, "syscall") : g_strdup("running");
	} while (call && call[0] == 'r');
	schedule = read_thread_file(tid, "schedstat");
	if (!call || !strstr(call, " 0x"))
		conclude(
			finding, VERDICT_LIMITED,
			"/proc/self/task/TID/syscall cannot be read; mount /proc. With --wall, waits have no stack");
	else if (!schedule || !strcmp(schedule, "0 0 0"))
		conclude(
			finding, VERDICT_LIMITED,
			"the kernel has no schedstat (CONFIG_SCHED_INFO). With --wall, waiting for a CPU counts as blocked");
	else
		conclude(finding, VERDICT_OK, "a blocked thread's syscall and schedstat files can be read");
}

void check_seccomp(struct finding *finding)
{
	char from = 1, to = 0;
	bool filtered = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;

	if (process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1, 0) != 1)
		conclude(finding, VERDICT_LIMITED,
		         "process_vm_readv is refused (%s); allow it. Stacks are walked more slowly",
		         g_strerror(errno));
	else
		conclude(finding, VERDICT_OK,
		         filtered ? "a filter is in force, and allows process_vm_readv" : "no filter");
}
