/* The service thread's life and its timetable. It sleeps on a futex, and so uses no signal or timer of the
 * host's. */
#include "service/service.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "base/descriptors.h"
#include "base/dynamic.h"
#include "base/process.h"
#include "base/text.h"
#include "sample/preamble.h"
#include "sample/records.h"
#include "sample/usage.h"
#include "service/counters.h"
#include "service/wall.h"

#define STACK_SIZE (512 << 10)
#define HOUSEKEEPING (500 * MILLISECOND)
#define SETXID_SIGNAL 33

/* ThreadSanitizer would call our thread a leak, and end a forked child for starting one. */
#define LIBC(name) ((__typeof__(&(name)))dynamic_thread_function(#name))

enum phase { ABSENT, WAITING, RUNNING, STOPPING };

static int phase;
static pid_t tid;
static pthread_t handle;

static void set_phase(enum phase next)
{
	swap_atomic(phase, next);
	sys(futex, &phase, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* libc changes user on every thread through a signal, whose handler takes no lock of ours. */
static void sleep_until(enum phase now, uint64_t deadline)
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

/* The next time on a fixed grid, so that a late reading does not shift the rest. */
static uint64_t next_on_grid(uint64_t due, uint64_t interval, uint64_t now)
{
	return now < due || !interval ? due : due + ((now - due) / interval + 1) * interval;
}

static void work(struct writer *writer)
{
	uint64_t interval = config.settings.counter_interval, look = SECOND / config.settings.wall_frequency;
	uint64_t now = clock_now(), cpu_ns = 0, chores = now + HOUSEKEEPING;
	uint64_t next_reading = interval && preamble.counter_count ? now + interval : UINT64_MAX;
	uint64_t next_look = config.wall_index >= 0 ? now + look / 2 : UINT64_MAX;

	for (;;) {
		sleep_until(RUNNING, least(least(next_reading, next_look), chores));
		if (load_acquire(phase) != RUNNING || load_relaxed(dump.finished))
			return;
		now = clock_now();
		if (now >= next_reading)
			counters_read(writer, now);
		if (now >= next_look) {
			wall_look(writer);
			/* Uneven steps, so that periodic waits cannot stay out of sight. */
			next_look = most(next_look + look * 3 / 4 + mix(now) % (look / 2 + 1),
			                 clock_now() + look / 4);
		}
		if (now >= chores && host_is_gone())
			sys(exit, 0);
		next_reading = next_on_grid(next_reading, interval, now);
		chores = next_on_grid(chores, HOUSEKEEPING, now);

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
	descriptors_go_private();
	counters_remember_descriptors();
	/* A copy that nobody would close keeps a rotated dump on the disk. */
	if (!descriptors_are_shared() && dump.header->flags & SELFPROF_DUMP_FLIGHT &&
	    descriptors.kept[KEPT_DUMP])
		sys(close, descriptors.kept[KEPT_DUMP]);
	work(&writer);
	writer_release(&writer);
	return unused;
}

void service_start(void)
{
	pthread_attr_t attributes;

	if (config.wall_index < 0 && !(config.settings.counter_interval && config.settings.counters[0]))
		return;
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
		note(NULL, NOTE_WALL_REFUSED,
		     "Waits and counter readings are missing: the profiler's thread could not start (%s).",
		     text_error(error));
	}
	signals_restore(before);
	pthread_attr_destroy(&attributes);
}

void service_release(void)
{
	if (load_acquire(phase) != WAITING)
		return;
	while (!load_acquire(tid))
		pause_briefly();
	set_phase(RUNNING);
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
	for (int i = 0; i < 1000 && sys(tgkill, process.pid, tid, 0) == 0; i++)
		pause_briefly();
	tid = 0;
	set_phase(ABSENT);
	return true;
}

pid_t service_tid(void)
{
	return load_acquire(tid);
}

void service_after_fork(void)
{
	phase = ABSENT;
	tid = 0;
}
