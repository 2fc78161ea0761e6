/* The service thread's life and its timetable. It sleeps on a futex, and so uses no signal or timer of the
 * host's. */
#include "sources/service.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "capture/preamble.h"
#include "capture/usage.h"
#include "common/base/descriptors.h"
#include "common/base/dynamic.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "sources/registry.h"

#define STACK_SIZE (512 << 10)
#define HOUSEKEEPING (500 * MILLISECOND)
#define SETXID_SIGNAL 33

/* ThreadSanitizer would call our thread a leak, and end a forked child for starting one. */
#define LIBC(name) ((__typeof__(&(name)))dynamic_thread_function(#name))

enum service_phase { ABSENT, WAITING, RELEASED, RUNNING, STOPPING };

static int phase;
static pid_t tid;
static pthread_t handle;
static bool keeps_sharing;
static const char *forbidden_because;

static void set_phase(enum service_phase next)
{
	swap_atomic(phase, next);
	sys(futex, &phase, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* libc changes user on every thread through a signal, whose handler takes no lock of ours. */
static void sleep_until(enum service_phase now, uint64_t deadline)
{
	struct timespec until = to_timespec(deadline);

	while (load_acquire(phase) == (int)now && clock_now() < deadline)
		sys(futex, &phase, FUTEX_WAIT_BITSET_PRIVATE, now, &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

static bool take_stat(const char *line, void *alone)
{
	const char *at = line + strlen(line);

	while (at > line && *at != ')')
		at--;
	bool leader_gone = at[1] && at[2] == 'Z';
	for (int spaces = 0; *at && spaces < 18; at++)
		spaces += *at == ' ';
	*(bool *)alone = leader_gone && text_take_number(&at, 10) == 2;
	return true;
}

/* For threads that end behind libc's back. The others tell us: see threads_leave. */
static bool host_is_gone(void)
{
	bool alone = false;

	return descriptors_read_lines("/proc/self/stat", take_stat, &alone) && alone;
}

static void work(struct writer *writer, uint64_t due)
{
	uint64_t cpu_ns = 0, chores = clock_now() + HOUSEKEEPING;

	for (;;) {
		sleep_until(RUNNING, least(due, chores));
		if (load_acquire(phase) != RUNNING || load_relaxed(dump.finished))
			return;

		uint64_t now = clock_now();
		due = sources_serve(writer, now, false);
		if (now >= chores && host_is_gone())
			sys(exit, 0);
		if (now >= chores)
			chores = now + HOUSEKEEPING;

		uint64_t cpu_now = clock_read(thread_clock(0, CLOCK_EXACT));
		usage_add_service(cpu_now - cpu_ns);
		cpu_ns = cpu_now;
		usage_refresh(now, usage_is_recording(now));
	}
}

static void *serve(void *unused)
{
	struct writer writer = {0};

	signals_restore(~signal_bit(SETXID_SIGNAL));
	store_release(tid, sys_gettid());
	sys(prctl, PR_SET_NAME, "selfprof");
	sleep_until(WAITING, UINT64_MAX / 2);
	if (!load_relaxed(keeps_sharing))
		descriptors_go_private();
	/* A copy that nobody would close keeps a rotated dump on the disk. */
	if (!descriptors_are_shared() && dump.header->flags & SELFPROF_DUMP_FLIGHT)
		for (int slot = KEPT_DUMP; slot <= KEPT_PREVIOUS_DUMP; slot++)
			if (descriptors.kept[slot])
				sys(close, descriptors.kept[slot]);
	uint64_t due = sources_serve(&writer, clock_now(), true);
	set_phase(RUNNING);
	work(&writer, due);
	writer_release(&writer);
	return unused;
}

static void note_absence(struct writer *writer, const char *why)
{
	note(writer,
	     "Waits and counter readings are missing where the profiler could not have its thread: %s.", why);
}

void service_start(void)
{
	pthread_attr_t attributes;

	if (!sources_need_service())
		return;
	if (load_relaxed(forbidden_because)) {
		note_absence(NULL, forbidden_because);
		return;
	}
	set_phase(WAITING);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	/* It inherits this mask, and so never takes a signal that was meant for the host. */
	signal_mask before = signals_block_all();
	int error = LIBC(pthread_create)(&handle, &attributes, serve, NULL);
	if (error) /* the host's thread-local storage comes out of the stack, and may be large */
		error = LIBC(pthread_create)(&handle, NULL, serve, NULL);
	if (error) {
		set_phase(ABSENT);
		note_absence(NULL, text_error(error));
	}
	signals_restore(before);
	pthread_attr_destroy(&attributes);
}

void service_release(void)
{
	if (load_acquire(phase) != WAITING)
		return;
	/* The host goes on only when the thread holds none of its descriptors. */
	set_phase(RELEASED);
	sleep_until(RELEASED, UINT64_MAX / 2);
}

bool service_stop(void)
{
	int running = RUNNING, state;

	if (!__atomic_compare_exchange_n(&phase, &running, STOPPING, false, __ATOMIC_ACQUIRE,
	                                 __ATOMIC_RELAXED))
		return false;
	set_phase(STOPPING);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	LIBC(pthread_join)(handle, NULL);
	pthread_setcancelstate(state, NULL);
	/* The join returns a moment before the kernel stops counting the thread. */
	for (int i = 0; i < 1000 && !profiler.has_own_filter && sys(tgkill, process.pid, tid, 0) == 0; i++)
		pause_briefly();
	tid = 0;
	set_phase(ABSENT);
	return true;
}

void service_forbid(const char *why, bool now)
{
	struct writer spare = {0};

	store_relaxed(forbidden_because, why);
	if (!now || !service_stop())
		return;

	signal_mask before = signals_block_all();
	note_absence(this_thread ? &this_thread->writer : &spare, why);
	writer_release(&spare);
	signals_restore(before);
}

bool service_is_running(void)
{
	return load_relaxed(phase) == RUNNING;
}

void service_keep_sharing_descriptors(void)
{
	store_relaxed(keeps_sharing, true);
}

bool service_shares_descriptors(void)
{
	return load_relaxed(keeps_sharing);
}

pid_t service_tid(void)
{
	return load_acquire(tid);
}

void service_after_fork(void)
{
	phase = ABSENT;
	keeps_sharing = false;
	tid = 0;
}
