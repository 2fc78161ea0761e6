/* A CPU timer on each thread, which fires on the kernel's tick. It yields system time, stands in for a clock
 * event that cannot be opened, and lets a paused thread notice that recording has resumed. */
#include "sources/tick.h"

#include <errno.h>
#include <sys/resource.h>

#include "capture/preamble.h"
#include "common/event/perf.h"
#include "sources/balance.h"
#include "sources/source.h"

#define EVERY_TICK (MILLISECOND / 2)
#define TIMERS_WITHOUT_ASKING 4

/* gVisor polls a CPU timer, even an idle thread's, each time that what is left of it has passed on the wall.
 * A timer with a nanosecond left so takes a whole core, and one with long left fires late. */
#define POLLED_OFTEN 32 /* threads */
#define POLLED_AT_ALL 512
#define OFTEN MILLISECOND
#define SELDOM (10 * MILLISECOND)

/* The kernel's struct sigevent, whose thread field libc does not name. */
struct timer_event {
	const void *value;
	int signal, notify;
	pid_t tid;
	int padding[11];
};

/* In nanoseconds. The first two advance a tick at a time. */
struct cpu_times {
	uint64_t user, system, exact;
};

struct tick_thread {
	int timer, signal;
	struct cpu_times times;                    /* when all three were last read */
	uint64_t user_seen_ns;                     /* at the last tick */
	uint64_t unpaid_user_ns, unpaid_system_ns; /* see thin_out */
	bool has_ticked;
};

/* Its address is the value that our timers' signals carry. */
static struct {
	size_t state;
	uint64_t length_ns;
	bool has_clocks; /* the two that advance by ticks; an emulator may not */
	bool quiet, strays;
} tick;

static struct tick_thread *state_of(const struct thread *thread)
{
	return thread_state(thread, tick.state);
}

bool tick_strays(void)
{
	return tick.strays;
}

bool tick_is_quiet(void)
{
	return tick.quiet;
}

static void tick_configure(void)
{
	struct timespec length = {0};

	tick.state = thread_reserve_state(sizeof(struct tick_thread));
	tick.has_clocks = sys(clock_getres, thread_clock(0, CLOCK_USER), &length) == 0;
	tick.length_ns = length.tv_nsec;
	tick.strays = perf_is_gvisor(&preamble.system);
	tick.quiet = tick.has_clocks && kernel_version(preamble.system.release) >= ARCH_QUIET_TIMERS_SINCE &&
	             !settings_lack(FACILITY_QUIET_TIMERS);
	if (events.clock < 0 || !tick.has_clocks || tick.quiet)
		return;
	if (tick.strays)
		note(NULL,
		     "System time is not sampled: under gVisor the timer for it would interrupt system calls. Samples come a millisecond or more late there, so a wait may be charged with the work before it.");
	else
		note(NULL,
		     "System time is not sampled: on Linux %s the timer for it would interrupt system calls.",
		     preamble.system.release);
}

static void delete_timer(struct thread *thread)
{
	if (swap_atomic(thread->has_tick, false))
		sys(timer_delete, state_of(thread)->timer);
}

/* Each timer takes a place in the queue of signals, most of which is left to the host. */
static bool may_have_timer(const struct thread *thread)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	if (thread->slot >= TIMERS_WITHOUT_ASKING)
		sys(prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
	return thread->slot < limit.rlim_cur / 2;
}

static void start_timer(struct thread *thread)
{
	struct tick_thread *state = state_of(thread);
	enum thread_clock clock = !tick.has_clocks ? CLOCK_EXACT
	                          : tick.quiet     ? CLOCK_USER_AND_SYSTEM
	                                           : CLOCK_USER;
	struct timer_event event = {&tick, thread->signal, SIGEV_THREAD_ID, thread->tid, {0}};
	struct itimerspec every_tick = {to_timespec(EVERY_TICK), to_timespec(1)};

	delete_timer(thread);
	state->signal = thread->signal;
	if (tick.strays && thread->slot >= POLLED_AT_ALL) {
		note(&thread->writer,
		     "Threads beyond the first %d were not sampled: under gVisor even an idle thread's timer takes CPU time.",
		     POLLED_AT_ALL);
		return;
	}
	if (tick.strays)
		every_tick.it_value = every_tick.it_interval =
			to_timespec(thread->slot < POLLED_OFTEN ? OFTEN : SELDOM);
	long result = may_have_timer(thread)
	                      ? sys(timer_create, thread_clock(thread->tid, clock), &event, &state->timer)
	                      : -EAGAIN;
	thread->has_tick = result == 0;
	if (thread->has_tick)
		sys(timer_settime, state->timer, 0, &every_tick, NULL);
	else
		note(&thread->writer,
		     "Some threads could not have a CPU timer (%s; see ulimit -i), so their system time is missing.",
		     text_error((int)result));
}

static void tick_update(struct thread *thread, bool recording, uint64_t now)
{
	(void)recording;
	(void)now;
	if (unlikely(state_of(thread)->signal != thread->signal))
		start_timer(thread);
}

static void tick_close(struct thread *thread)
{
	delete_timer(thread);
	state_of(thread)->signal = 0;
}

static uint64_t read_user_clock(pid_t tid)
{
	return tick.has_clocks ? clock_read(thread_clock(tid, CLOCK_USER)) : 0;
}

bool tick_fell_in_kernel(const struct thread *thread)
{
	return read_user_clock(0) == state_of(thread)->user_seen_ns;
}

static struct cpu_times read_clocks(pid_t tid, uint64_t user)
{
	struct cpu_times times = {.user = user};

	if (tick.quiet)
		times.system = excess(clock_read(thread_clock(tid, CLOCK_USER_AND_SYSTEM)), user);
	if (tick.quiet || !tick.has_clocks)
		times.exact = clock_read(thread_clock(tid, CLOCK_EXACT));
	return times;
}

/* Takes the clocks' present readings as the start. */
static void tick_thread_begin(struct thread *thread, bool is_new)
{
	struct tick_thread *state = state_of(thread);

	if (is_new)
		return;
	state->user_seen_ns = read_user_clock(thread->tid);
	state->times = read_clocks(thread->tid, state->user_seen_ns);
}

/* A tick that fell in the library's start is not the host's time. */
static void tick_begin(struct writer *writer)
{
	(void)writer;
	if (this_thread)
		tick_thread_begin(this_thread, false);
}

/* At a rate below the tick's, only some ticks become samples, each standing for a whole period. What is
 * left over is kept for the next, and starts at random, so that a short thread has its fair chance. */
static uint64_t thin_out(struct thread *thread, uint64_t *unpaid, uint64_t gained, uint64_t period)
{
	if (gained == 0 || gained >= period)
		return gained;
	if (*unpaid == 0 || *unpaid > period)
		*unpaid = 1 + thread_random(thread) % period;
	*unpaid += gained;
	if (*unpaid <= period)
		return 0;
	*unpaid -= period;
	return period;
}

/* Ticks say which kind of time it was, and the exact clock how much: on a busy machine a thread can dodge
 * many ticks. Its first counts in full, which makes up for the threads that end before they meet one. */
static struct cpu_times take_growth(struct thread *thread, bool wants_user)
{
	struct tick_thread *state = state_of(thread);
	uint64_t user = read_user_clock(0), user_now = excess(user, state->user_seen_ns);

	state->user_seen_ns = user;
	if (user_now >
	    tick.length_ns * 3 / 2) /* our signal was blocked, and samples were missed with the ticks */
		balance_break(thread);
	if (user_now && !wants_user) /* the common case: the perf event has this time already */
		return (struct cpu_times){0};

	struct cpu_times now = read_clocks(0, user), was = state->times;
	struct cpu_times growth = {user_now, excess(now.system, was.system), excess(now.exact, was.exact)};
	uint64_t ticked = excess(now.user, was.user) + growth.system;
	if (tick.has_clocks && !ticked)
		return (struct cpu_times){0};
	if (!tick.has_clocks) {
		growth.user = growth.exact;
	} else if (now.exact) {
		uint64_t total = state->has_ticked ? growth.exact : most(growth.exact, ticked);
		double scale = (double)total / (double)ticked;

		growth.user = (uint64_t)((double)growth.user * scale);
		growth.system = (uint64_t)((double)growth.system * scale);
		thread->charged_ahead_ns = total - growth.exact;
	}
	state->times = now;
	state->has_ticked = true;
	return growth;
}

static int tick_collect(struct thread *thread, bool on_tick, uint64_t now, struct charge *charges)
{
	if (on_tick && events.clock < 0)
		state_of(thread)->user_seen_ns = read_user_clock(0);
	if (!on_tick || events.clock < 0)
		return 0;

	struct tick_thread *state = state_of(thread);
	uint64_t period = load_relaxed(events.all[events.clock].period) << thread->slowdown;
	bool stands_in = !thread->clock_period && settings.source != SOURCE_PERF;
	struct cpu_times growth = take_growth(thread, stands_in);
	if (growth.system && thread->clock_period)
		growth.system = balance_system_time(thread, growth.system, now);
	uint64_t user_ns = stands_in ? thin_out(thread, &state->unpaid_user_ns, growth.user, period) : 0;
	uint64_t system_ns =
		events.user_time_only ? 0 : thin_out(thread, &state->unpaid_system_ns, growth.system, period);
	if (thread->clock_period) {
		thread->balance.charged_ns += system_ns;
		balance_tick(thread, tick.quiet && !events.user_time_only);
	}

	int count = 0;
	if (user_ns)
		charges[count++] = (struct charge){user_ns, events.clock, SELFPROF_SAMPLE_TICK};
	if (system_ns)
		charges[count++] = (struct charge){system_ns, events.clock,
		                                   SELFPROF_SAMPLE_TICK |
		                                           SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_KERNEL)};
	return count;
}

static bool tick_sent(const siginfo_t *info, bool shared)
{
	(void)shared;
	/* qemu-user takes every SIGIO for a descriptor's, which leaves half of the value in si_overrun. */
	return info->si_code == SI_TIMER &&
	       (info->si_value.sival_ptr == &tick || info->si_overrun == (int)(uintptr_t)&tick);
}

const struct source tick_source = {
	.configure = tick_configure,
	.begin = tick_begin,
	.thread_begin = tick_thread_begin,
	.summon = start_timer,
	.revoke = delete_timer,
};
const struct source_signals tick_signals = {tick_update, tick_sent, tick_collect, tick_close};
