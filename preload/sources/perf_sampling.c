/* A perf event on each thread for each sampled event. It has no descriptor: its mapping keeps it alive, and
 * unmapping ends it. So every change opens a new one; in return the host has all of its descriptors, and no
 * forked child can keep an event alive. */
#include "sources/perf_sampling.h"

#include <errno.h>

#include "capture/preamble.h"
#include "common/base/descriptors.h"
#include "common/event/perf.h"
#include "sources/balance.h"
#include "sources/perf_limits.h"
#include "sources/sigtrap.h"
#include "sources/tick.h"

#define KERNEL_SHORTEST_PERIOD (10 * MICROSECOND)
/* A first period repeats until the handler has run, which at a few cycles it never would. */
#define SHORTEST_HARDWARE_PHASE 1000
#define DELIVERY_TIME (30 * MICROSECOND)
#define RETRY_AFTER SECOND
#define MAP_ONLY_IF_FREE 0x100000 /* MAP_FIXED_NOREPLACE, of Linux 4.17; before that, a hint */

/* Opening and closing an event costs more than this. After a streak of threads that used less, new ones are
 * sampled on the tick until they meet one. */
#define TRIVIAL_CPU_TIME (40 * MICROSECOND)
#define TRIVIAL_STREAK 32UL

/* A period is judged over this many signals, and multiplied by this if it is too short. */
#define PACE_WINDOW 64
#define PACE_FACTOR 4

struct thread_event {
	struct perf_event_mmap_page *page; /* NULL when not open */
	uint64_t period;                   /* what one overflow stands for */
	uint64_t first_period;             /* nonzero while a shortened first period is in force */
	uint64_t opened_cpu_ns, not_before_ns, retry_at_ns;
	uint64_t ring_tail;
	uint64_t window_start_ns;
	int signal;
	uint8_t window_signals, window_overruns;
	bool deferred, throttled;
	bool has_fired; /* in this signal, and its period is one that check_pace may raise */
};

struct perf_thread {
	uint64_t descriptors_had; /* the numbers that its signals carry, as bits modulo 64 */
	struct lock unmapping;    /* so that another thread replaces only a page that is still ours */
	struct thread_event events[];
};

struct perf_plan perf_plan;

static size_t state_offset;
static unsigned trivial_streak;
static int mappings;

static struct perf_thread *state_of(const struct thread *thread)
{
	return thread_state(thread, state_offset);
}

static bool is_the_clock(int event)
{
	return perf_plan.events[event].index == events.clock;
}

void perf_configure(void)
{
	perf_limits_configure();
	state_offset = thread_reserve_state(sizeof(struct perf_thread) +
	                                    perf_plan.count * sizeof(struct thread_event));
}

void perf_after_fork(void)
{
	mappings = 0;
}

static size_t mapping_size(void)
{
	return process.page_size * (perf_plan.rings ? 2 : 1);
}

static void close_event(struct thread *thread, int event)
{
	struct thread_event *open = &state_of(thread)->events[event];

	if (!open->page)
		return;
	lock_take(&state_of(thread)->unmapping);
	sys(munmap, open->page, mapping_size());
	open->page = NULL;
	lock_release(&state_of(thread)->unmapping);
	add_atomic(mappings, -1);
	if (is_the_clock(event)) {
		thread->clock_period = 0;
		balance_break(thread);
	}
}

static uint64_t descriptor_bit(int fd)
{
	return (uint64_t)1 << (unsigned)fd % 64;
}

/* Once the thread runs the host's code, a hole among the mappings may be one that it counts on. The last
 * event's place is no such hole, but another thread may just have taken it.
 * Read-only, a ring overwrites itself and so never fills. */
static void *map_event(const struct thread *thread, int fd, void *last_place)
{
	void *page = NULL;

	if (last_place)
		page = sys_map(last_place, mapping_size(), PROT_READ, MAP_SHARED | MAP_ONLY_IF_FREE, fd, 0);
	if (!page)
		page = sys_map(last_place || thread->balance.pc ? sys_address_apart(mapping_size()) : NULL,
		               mapping_size(), PROT_READ, MAP_SHARED, fd, 0);
	return page;
}

static int open_event(struct thread *thread, int event, uint64_t period, void *last_place)
{
	struct thread_event *open = &state_of(thread)->events[event];
	struct perf_event_attr attr = perf_plan.events[event].attr;

	if (load_relaxed(profiler.perf_forbidden))
		return -EPERM;
	if (!perf_limits_allow_mapping(load_relaxed(mappings)))
		return -EDQUOT;
	/* Only the clock has something to fall back on. */
	if (is_the_clock(event) && settings.source == SOURCE_AUTO &&
	    !perf_limits_allow_locking(load_relaxed(mappings), mapping_size()))
		return -ENOBUFS;
	bool traps = sigtrap_arm(thread, &attr);
	if (!descriptors_try_visit())
		return -EAGAIN;
	attr.sample_period = period;
	/* The kernel remembers an overflow from before the signal is routed, and remove_on_exec would deliver
	 * it to the new program. */
	attr.disabled = 1;
	int fd = perf_open(&attr, thread == this_thread ? 0 : thread->tid, -1, -1, true), result = fd;
	if (fd >= 0) {
		open->page = map_event(thread, fd, last_place);
		add_atomic(mappings, open->page != NULL);
		result = !open->page ? -ENOMEM
		         : traps     ? 0
		                     : perf_route(fd, thread->signal, F_OWNER_TID, thread->tid);
		result = result < 0 ? result : (int)sys(ioctl, fd, PERF_EVENT_IOC_ENABLE, 0);
		sys(close, fd);
		state_of(thread)->descriptors_had |= descriptor_bit(fd);
	}
	descriptors_leave();
	open->signal = thread->signal;
	open->ring_tail = open->window_signals = open->window_overruns = open->throttled = 0;
	if (result < 0) {
		close_event(thread, event);
		return result;
	}
	if (is_the_clock(event))
		thread->clock_period = open->period;
	return 0;
}

const char *perf_shortage(int error)
{
	return error == ENOMEM    ? "locked memory or address space ran out; see ulimit -l"
	       : error == EDQUOT  ? "the rest of vm.max_map_count is left to the program"
	       : error == ENOBUFS ? "locked memory is left for io_uring; raise ulimit -l"
	                          : NULL;
}

static void give_up(struct thread *thread, int event, int error, uint64_t now)
{
	const char *cause = perf_shortage(-error) ? perf_shortage(-error) : text_error(error);

	if (error == -EAGAIN) /* only for the moment */
		return;
	store_relaxed(perf_plan.events[event].last_error, -error);
	state_of(thread)->events[event].retry_at_ns = now + RETRY_AFTER;
	if (!thread->described) /* the first thread's failures are explained at length: see perf_plan.c */
		return;
	if (is_the_clock(event) && settings.source == SOURCE_AUTO && thread->has_tick)
		note(&thread->writer,
		     "Some threads could not have a perf event (%s), and were sampled on the kernel's tick.",
		     cause);
	else
		note(&thread->writer, "%s was not sampled on some threads (%s).",
		     events.all[perf_plan.events[event].index].name, cause);
}

/* `first` is a shorter period that lasts until the first overflow, or 0. */
static void reopen(struct thread *thread, int event, uint64_t period, uint64_t first, uint64_t now)
{
	struct thread_event *open = &state_of(thread)->events[event];
	bool clock = perf_is_clock(&perf_plan.events[event].attr);
	void *last_place = open->page;

	close_event(thread, event);
	first = first && clock ? most(first, KERNEL_SHORTEST_PERIOD) : first;
	if (first && perf_plan.events[event].is_hardware)
		first = most(first, least(period, SHORTEST_HARDWARE_PHASE));
	open->period = period;
	open->first_period = first != period ? first : 0;
	int error = open_event(thread, event, open->first_period ? first : period, last_place);
	if (error < 0)
		give_up(thread, event, error, now);
	else if (clock && open->first_period)
		open->opened_cpu_ns = clock_read(thread_clock(thread->tid, CLOCK_EXACT));
	/* The event that was closed may have left a signal pending. */
	open->not_before_ns = now + (open->first_period ? first : period) / 2;
}

/* A random phase gives a thread that ends within one period its fair chance of a sample. */
static uint64_t choose_phase(struct thread *thread, int event, uint64_t period)
{
	bool after_tick = is_the_clock(event) && !thread->clock_period;

	return perf_plan.events[event].attr.freq
	               ? 0
	               : 1 + thread_random(thread) % period + (after_tick ? thread->charged_ahead_ns : 0);
}

/* For every thread, unless another has just done so. */
static void lengthen_period(struct thread *thread, int event)
{
	uint64_t *shared = &events.all[perf_plan.events[event].index].period, was = load_relaxed(*shared);

	if (was << thread->slowdown == state_of(thread)->events[event].period && was < 1ULL << 48)
		store_relaxed(*shared, was * PACE_FACTOR);
}

/* At the end of a handler. A hardware event counts the handler's work too, and with a period shorter than
 * that, each signal would find the next one waiting. */
static void check_pace(struct thread *thread, int event, uint64_t now)
{
	struct thread_event *open = &state_of(thread)->events[event];
	const char *name = events.all[perf_plan.events[event].index].name;

	if (open->throttled) {
		lengthen_period(thread, event);
		note(&thread->writer,
		     "The kernel throttled %s, so its period was raised and some of its count is missing. Raise kernel.perf_event_max_sample_rate, or the period.",
		     name);
	}
	if (!perf_plan.events[event].is_hardware)
		return;
	open->window_overruns += load_relaxed(open->page->data_head) != open->ring_tail;
	if (open->window_overruns < PACE_WINDOW / 4 && open->window_signals < PACE_WINDOW)
		return;
	if (open->window_overruns >= PACE_WINDOW / 4 ||
	    now - open->window_start_ns < PACE_WINDOW * SHORTEST_CLOCK_PERIOD) {
		lengthen_period(thread, event);
		note(&thread->writer,
		     "The period of %s was too short for the program to advance, and was raised; the weights allow for it.",
		     name);
	}
	open->window_signals = open->window_overruns = 0;
	open->window_start_ns = now;
}

static void perf_update(struct thread *thread, bool recording, uint64_t now)
{
	for (int i = 0; i < perf_plan.count; i++) {
		const struct planned_event *event = &perf_plan.events[i];
		struct thread_event *open = &state_of(thread)->events[i];

		if (unlikely(open->has_fired) && open->page)
			check_pace(thread, i, now);
		open->has_fired = false;

		uint64_t period = load_relaxed(events.all[event->index].period);
		period = event->attr.freq ? most(period >> thread->slowdown, 1) : period << thread->slowdown;
		if (unlikely(period < load_relaxed(perf_limits.shortest_clock_period)) && is_the_clock(i))
			period = load_relaxed(perf_limits.shortest_clock_period);
		/* With no tick, only the event itself can bring the thread back here. */
		if ((!recording && thread->has_tick) || load_relaxed(event->refused) ||
		    thread_has_enough(thread, event->index))
			close_event(thread, i);
		else if (unlikely(open->deferred) && thread->has_tick)
			open->deferred = false;
		else if (open->page ? open->period != period || open->signal != thread->signal
		                    : now >= open->retry_at_ns)
			reopen(thread, i, period, choose_phase(thread, i, period), now);
	}
}

static struct thread_event *clock_event_of(const struct thread *thread)
{
	for (int i = 0; i < perf_plan.count; i++)
		if (is_the_clock(i))
			return &state_of(thread)->events[i];
	return NULL;
}

/* Has the first update leave the clock event for the next, if the tick can stand in until then. Where there
 * are many mappings, idle threads so take none. */
void perf_thread_begin(struct thread *thread, bool is_new)
{
	struct thread_event *clock = clock_event_of(thread);

	if (is_new && clock && settings.source == SOURCE_AUTO && tick_is_quiet())
		clock->deferred = load_relaxed(trivial_streak) >= TRIVIAL_STREAK ||
		                  load_relaxed(mappings) >= MANY_MAPPINGS;
}

void perf_thread_end(struct thread *thread, uint64_t cpu_ns)
{
	const struct thread_event *clock = clock_event_of(thread);
	uint64_t work_ns = excess(cpu_ns, clock ? clock->opened_cpu_ns : 0);
	unsigned streak = load_relaxed(trivial_streak);

	if (work_ns < TRIVIAL_CPU_TIME)
		streak = least(streak + 1, 2 * TRIVIAL_STREAK);
	else /* one that was merely interrupted dents the streak, and one that worked ends it */
		streak = excess(streak, work_ns / (TRIVIAL_CPU_TIME / 4));
	if (streak != load_relaxed(trivial_streak))
		store_relaxed(trivial_streak, streak);
}

static void perf_close(struct thread *thread)
{
	for (int i = 0; i < perf_plan.count; i++)
		close_event(thread, i);
}

/* The thread may be reading the page, so zeros take its place. */
static bool revoke_event(struct thread *thread, int event)
{
	lock_take(&state_of(thread)->unmapping);
	void *page = load_relaxed(state_of(thread)->events[event].page);
	if (page)
		sys_map(page, mapping_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	lock_release(&state_of(thread)->unmapping);
	return page != NULL;
}

void perf_revoke(struct thread *thread)
{
	for (int i = 0; i < perf_plan.count; i++)
		revoke_event(thread, i);
}

bool perf_yield_locked_memory(void)
{
	bool freed = false;

	for (int i = 0; i < perf_plan.count && perf_limits.shares_locked_memory; i++) {
		if (!is_the_clock(i) || settings.source != SOURCE_AUTO ||
		    swap_atomic(perf_plan.events[i].refused, true))
			continue;
		lock_take(&threads_lock);
		for (unsigned slot = 0; slot < threads_slot_count(); slot++)
			freed |= threads_at(slot) && revoke_event(threads_at(slot), i);
		lock_release(&threads_lock);
		note(this_thread ? &this_thread->writer : NULL,
		     "io_uring ran out of locked memory and got that of the perf events, so later samples come from a CPU timer; raise ulimit -l.");
	}
	return freed;
}

static uint64_t drain_ring(struct thread_event *open, bool by_frequency)
{
	const char *ring = (const char *)open->page + process.page_size;
	uint64_t head = load_acquire(open->page->data_head), at = open->ring_tail, weight = 0;
	size_t size = process.page_size,
	       sample_size = sizeof(struct perf_event_header) + (by_frequency ? 8 : 0);

	if (head < at) /* revoked */
		return 0;
	open->ring_tail = head;
	if (head - at > size) /* overwritten, but nearly all were samples, and all samples are of one size */
		return by_frequency ? 0 : (head - at) / sample_size * open->period;
	while (at < head) {
		const struct perf_event_header *record = (const void *)(ring + at % size);

		if (record->type == PERF_RECORD_SAMPLE)
			weight += by_frequency ? *(const uint64_t *)(ring + (at + sizeof *record) % size)
			                       : open->period;
		open->throttled |= record->type == PERF_RECORD_THROTTLE;
		at += most(record->size, sizeof *record);
	}
	return weight;
}

/* A first period ends at its first overflow. If that fell in the kernel it sent no signal, and this one
 * is from a later overflow, which the steady period would not have had. */
static uint64_t end_first_period(struct thread *thread, int event, uint64_t now)
{
	const struct thread_event *open = &state_of(thread)->events[event];
	uint64_t first = open->first_period, period = open->period;

	if (perf_is_clock(&perf_plan.events[event].attr)) {
		uint64_t elapsed = excess(clock_read(thread_clock(0, CLOCK_EXACT)), open->opened_cpu_ns);

		if (elapsed >= 2 * first + DELIVERY_TIME && elapsed < first + period) {
			reopen(thread, event, period, first + period - elapsed, now);
			return 0;
		}
	}
	reopen(thread, event, period, 0, now);
	return period;
}

static uint64_t take_overflows(struct thread *thread, int event, bool on_tick, uint64_t now)
{
	struct thread_event *open = &state_of(thread)->events[event];
	uint64_t weight;

	if (!open->page)
		return 0;
	if (perf_plan.rings) {
		weight = drain_ring(open, perf_plan.events[event].attr.freq);
		open->has_fired = weight && !open->first_period && !is_the_clock(event) &&
		                  !perf_plan.events[event].attr.freq;
		open->window_signals += open->has_fired;
	} else {
		weight = !on_tick && now >= open->not_before_ns ? open->period : 0;
	}
	return unlikely(weight && open->first_period) ? end_first_period(thread, event, now) : weight;
}

static int perf_collect(struct thread *thread, bool on_tick, uint64_t now, struct charge *charges)
{
	int count = 0;

	for (int i = 0; i < perf_plan.count; i++) {
		uint64_t weight = take_overflows(thread, i, on_tick, now);
		int index = perf_plan.events[i].index;

		if (weight && index == events.clock)
			weight = balance_overflow(thread, weight);
		if (count && charges[count - 1].event == index) /* from another kind of core */
			charges[count - 1].weight += weight;
		else if (weight)
			charges[count++] = (struct charge){weight, index, 0};
	}
	return count;
}

/* Our event's descriptor is long closed, and the host may have one of that number that signals in the same
 * way. The sweep rules out an event that another thread is just opening. */
static bool host_may_have_sent(const siginfo_t *info)
{
	descriptors_sweep_begin();
	long flags = sys(fcntl, info->si_fd, F_GETFL);
	bool may = flags > 0 && flags & O_ASYNC && sys(fcntl, info->si_fd, F_GETSIG) == info->si_signo;
	descriptors_sweep_end();
	return may;
}

static bool perf_sent(const siginfo_t *info, bool shared)
{
	if (info->si_signo == SIGTRAP && sigtrap_sent(info))
		return true;
	/* For SIGTRAP the kernel avoids POLL_IN, which is also TRAP_BRKPT. */
	if (info->si_code != (info->si_signo == SIGTRAP ? SI_SIGIO : POLL_IN))
		return false;
	return !shared ||
	       (this_thread && state_of(this_thread)->descriptors_had & descriptor_bit(info->si_fd) &&
	        !host_may_have_sent(info));
}

const struct source_signals perf_signals = {perf_update, perf_sent, perf_collect, perf_close};
