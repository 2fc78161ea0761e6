/* An event cannot be changed once its descriptor is closed, so every change opens a new one. In return
 * the host has all of its descriptors, and no forked child can keep an event alive. */
#include "sample/sources.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/descriptors.h"
#include "base/process.h"
#include "base/text.h"
#include "event/perf.h"
#include "sample/preamble.h"

#define KERNEL_SHORTEST_PERIOD (10 * MICROSECOND)
#define DELIVERY_TIME (30 * MICROSECOND)
#define RETRY_AFTER SECOND
#define EVERY_TICK (MILLISECOND / 2)
#define TIMERS_WITHOUT_ASKING 4

/* The kernel's struct sigevent, whose thread field libc does not name. */
struct timer_event {
	const void *value;
	int signal, notify;
	pid_t tid;
	int padding[11];
};

static int last_errors[MOST_EVENTS];

static size_t mapping_size(void)
{
	return process.page_size * (config.rings ? 2 : 1);
}

static uint64_t next_random(struct thread *thread)
{
	return mix(thread->random += 0x9e3779b97f4a7c15);
}

static void close_source(struct source *source)
{
	if (source->page)
		sys(munmap, source->page, mapping_size());
	source->page = NULL;
}

static uint64_t descriptor_bit(int fd)
{
	return (uint64_t)1 << (unsigned)fd % 64;
}

/* Read-only, a ring overwrites itself and so never fills. */
static int open_source(struct thread *thread, int event, uint64_t period)
{
	struct source *source = &thread->sources[event];
	struct perf_event_attr attr = config.events[event].attr;

	if (load_relaxed(config.perf_forbidden))
		return -EPERM;
	if (!descriptors_try_visit())
		return -EAGAIN;
	attr.sample_period = period;
	/* An overflow before the signal is routed stays owed, and remove_on_exec would pay it to the new
	 * program. */
	attr.disabled = 1;
	int fd = perf_open(&attr, thread == this_thread ? 0 : thread->tid, -1, -1, true), result = fd;
	if (fd >= 0) {
		source->page = sys_map(NULL, mapping_size(), PROT_READ, MAP_SHARED, fd, 0);
		result = source->page ? perf_route(fd, thread->signal, F_OWNER_TID, thread->tid) : -ENOMEM;
		result = result < 0 ? result : (int)sys(ioctl, fd, PERF_EVENT_IOC_ENABLE, 0);
		sys(close, fd);
		thread->descriptors_had |= descriptor_bit(fd);
	}
	descriptors_leave();
	source->signal = thread->signal;
	source->ring_tail = 0;
	if (result < 0)
		close_source(source);
	return result < 0 ? result : 0;
}

static void give_up(struct thread *thread, int event, int error, uint64_t now)
{
	bool has_fallback = event == config.clock && config.settings.source == SOURCE_AUTO;
	const char *cause = error == -ENOMEM ? "locked memory or address space ran out; see ulimit -l"
	                                     : text_error(error);

	if (error == -EAGAIN) /* only for the moment */
		return;
	store_relaxed(last_errors[event], -error);
	thread->sources[event].retry_at_ns = now + RETRY_AFTER;
	if (!thread->described) /* the first thread's failures are explained at length: see start.c */
		return;
	if (has_fallback)
		note(&thread->writer, NOTE_SOME_TIMERS,
		     "Some threads could not have a perf event (%s), and were sampled on the kernel's tick.",
		     cause);
	else
		note(&thread->writer, NOTE_EVENT_MISSED, "%s was not sampled on some threads (%s).",
		     config.events[event].name, cause);
}

/* `first` is a shorter period that lasts until the first overflow, or 0. */
static void reopen(struct thread *thread, int event, uint64_t period, uint64_t first, uint64_t now)
{
	struct source *source = &thread->sources[event];
	bool clock = perf_is_clock(&config.events[event].attr);

	close_source(source);
	first = first && clock ? most(first, KERNEL_SHORTEST_PERIOD) : first;
	source->period = period;
	source->first_period = first != period ? first : 0;
	int error = open_source(thread, event, source->first_period ? first : period);
	if (error < 0)
		give_up(thread, event, error, now);
	else if (clock && source->first_period)
		source->opened_cpu_ns = clock_read(thread_clock(thread->tid, CLOCK_EXACT));
	/* The event that was closed may have left a signal pending. */
	source->not_before_ns = now + (source->first_period ? first : period) / 2;
}

static bool is_spent(const struct source *source)
{
	return config.settings.max_samples && source->samples >= config.settings.max_samples;
}

static void delete_timer(struct thread *thread)
{
	if (swap_atomic(thread->has_timer, false))
		sys(timer_delete, thread->timer);
}

/* Each timer takes a place in the queue of signals, most of which is left to the host. */
static bool may_have_timer(const struct thread *thread)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	if (thread->slot >= TIMERS_WITHOUT_ASKING)
		sys(prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
	return thread->slot < limit.rlim_cur / 2;
}

void sources_start_timer(struct thread *thread)
{
	enum thread_clock clock = !config.tick_clocks   ? CLOCK_EXACT
	                          : config.quiet_timers ? CLOCK_USER_AND_SYSTEM
	                                                : CLOCK_USER;
	struct timer_event event = {&config, thread->signal, SIGEV_THREAD_ID, thread->tid, {0}};
	struct itimerspec every_tick = {to_timespec(EVERY_TICK), to_timespec(1)};

	delete_timer(thread);
	thread->timer_signal = thread->signal;
	long result = may_have_timer(thread)
	                      ? sys(timer_create, thread_clock(thread->tid, clock), &event, &thread->timer)
	                      : -EAGAIN;
	thread->has_timer = result == 0;
	if (thread->has_timer)
		sys(timer_settime, thread->timer, 0, &every_tick, NULL);
	else
		note(&thread->writer, NOTE_NO_TIMER,
		     "Some threads could not have a CPU timer (%s; see ulimit -i), so their system time is missing.",
		     text_error((int)result));
}

/* A random phase gives a thread that ends within one period its fair chance of a sample. */
static uint64_t choose_phase(struct thread *thread, int event, uint64_t period)
{
	bool after_tick = event == config.clock && !thread->sources[event].page;

	return config.events[event].attr.freq
	               ? 0
	               : 1 + next_random(thread) % period + (after_tick ? thread->prepaid_ns : 0);
}

void sources_update(struct thread *thread, bool recording, uint64_t now)
{
	if (unlikely(thread->timer_signal != thread->signal))
		sources_start_timer(thread);
	for (int i = 0; i < config.event_count; i++) {
		const struct sampled_event *event = &config.events[i];
		struct source *source = &thread->sources[i];
		uint64_t period = load_relaxed(event->period);

		period = event->attr.freq ? most(period >> thread->slowdown, 1) : period << thread->slowdown;
		/* With no timer, only the event itself can bring the thread back here. */
		if ((!recording && thread->has_timer) || event->refused || is_spent(source))
			close_source(source);
		else if (unlikely(source->deferred) && thread->has_timer)
			source->deferred = false;
		else if (source->page ? source->period != period || source->signal != thread->signal
		                      : now >= source->retry_at_ns)
			reopen(thread, i, period, choose_phase(thread, i, period), now);
	}
}

void sources_defer_clock(struct thread *thread)
{
	if (config.clock >= 0 && config.settings.source == SOURCE_AUTO && config.quiet_timers)
		thread->sources[config.clock].deferred = true;
}

void sources_close(struct thread *thread)
{
	delete_timer(thread);
	thread->timer_signal = 0;
	for (int i = 0; i < config.event_count; i++)
		close_source(&thread->sources[i]);
}

void sources_revoke(struct thread *thread)
{
	delete_timer(thread);
	for (int i = 0; i < config.event_count; i++) {
		void *page = load_relaxed(thread->sources[i].page);

		if (page)
			sys_map(page, mapping_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			        0);
	}
}

static uint64_t drain_ring(struct source *source, bool by_frequency)
{
	const char *ring = (const char *)source->page + process.page_size;
	uint64_t head = load_acquire(source->page->data_head), at = source->ring_tail, weight = 0;
	size_t size = process.page_size,
	       sample_size = sizeof(struct perf_event_header) + (by_frequency ? 8 : 0);

	source->ring_tail = head;
	if (head - at > size) /* overwritten, but nearly all were samples, and all samples are of one size */
		return by_frequency ? 0 : (head - at) / sample_size * source->period;
	while (at < head) {
		const struct perf_event_header *record = (const void *)(ring + at % size);

		if (record->type == PERF_RECORD_SAMPLE)
			weight += by_frequency ? *(const uint64_t *)(ring + (at + sizeof *record) % size)
			                       : source->period;
		at += most(record->size, sizeof *record);
	}
	return weight;
}

/* A first period ends at its first overflow. If that fell in the kernel it sent no signal, and this one
 * is from a later overflow, which the steady period would not have had. */
static uint64_t end_first_period(struct thread *thread, int event, uint64_t now)
{
	struct source *source = &thread->sources[event];
	uint64_t first = source->first_period, period = source->period;

	if (perf_is_clock(&config.events[event].attr)) {
		uint64_t elapsed = excess(clock_read(thread_clock(0, CLOCK_EXACT)), source->opened_cpu_ns);

		if (elapsed >= 2 * first + DELIVERY_TIME && elapsed < first + period) {
			reopen(thread, event, period, first + period - elapsed, now);
			return 0;
		}
	}
	reopen(thread, event, period, 0, now);
	return period;
}

uint64_t sources_take_overflows(struct thread *thread, int event, bool signalled, uint64_t now)
{
	struct source *source = &thread->sources[event];
	uint64_t weight;

	if (!source->page)
		return 0;
	if (config.rings)
		weight = drain_ring(source, config.events[event].attr.freq);
	else
		weight = signalled && now >= source->not_before_ns ? source->period : 0;
	return unlikely(weight && source->first_period) ? end_first_period(thread, event, now) : weight;
}

static uint64_t read_user_clock(pid_t tid)
{
	return config.tick_clocks ? clock_read(thread_clock(tid, CLOCK_USER)) : 0;
}

static struct cpu_times read_clocks(pid_t tid, uint64_t user)
{
	struct cpu_times times = {.user = user};

	if (config.quiet_timers)
		times.system = excess(clock_read(thread_clock(tid, CLOCK_USER_AND_SYSTEM)), user);
	if (config.quiet_timers || !config.tick_clocks)
		times.exact = clock_read(thread_clock(tid, CLOCK_EXACT));
	return times;
}

void sources_start_clocks(struct thread *thread)
{
	thread->user_seen_ns = read_user_clock(thread->tid);
	thread->times = read_clocks(thread->tid, thread->user_seen_ns);
}

/* At a rate below the tick's, only some ticks become samples, each standing for a whole period. */
static uint64_t thin_out(struct thread *thread, uint64_t gained, uint64_t period)
{
	if (gained == 0 || gained >= period)
		return gained;
	return next_random(thread) % period < gained ? period : 0;
}

/* Ticks say which kind of time it was, and the exact clock how much: on a busy machine a thread can dodge
 * many ticks. Its first counts in full, which makes up for the threads that end before they meet one. */
static struct cpu_times take_growth(struct thread *thread, bool wants_user)
{
	uint64_t user = read_user_clock(0), user_now = excess(user, thread->user_seen_ns);

	thread->user_seen_ns = user;
	if (user_now && !wants_user) /* the common case: the perf event has this time already */
		return (struct cpu_times){0};

	struct cpu_times now = read_clocks(0, user), was = thread->times;
	struct cpu_times growth = {user_now, excess(now.system, was.system), excess(now.exact, was.exact)};
	uint64_t ticked = excess(now.user, was.user) + growth.system;
	if (config.tick_clocks && !ticked)
		return (struct cpu_times){0};
	if (!config.tick_clocks) {
		growth.user = growth.exact;
	} else if (now.exact) {
		uint64_t total = thread->has_ticked ? growth.exact : most(growth.exact, ticked);
		double scale = (double)total / (double)ticked;

		growth.user = (uint64_t)((double)growth.user * scale);
		growth.system = (uint64_t)((double)growth.system * scale);
		thread->prepaid_ns = total - growth.exact;
	}
	thread->times = now;
	thread->has_ticked = true;
	return growth;
}

void sources_take_tick(struct thread *thread, uint64_t *user_ns, uint64_t *system_ns)
{
	*user_ns = *system_ns = 0;
	if (config.clock < 0)
		return;

	const struct source *source = &thread->sources[config.clock];
	uint64_t period = load_relaxed(config.events[config.clock].period) << thread->slowdown;
	bool stands_in = !source->page && config.settings.source != SOURCE_PERF;
	struct cpu_times growth = take_growth(thread, stands_in);
	if (!is_spent(source) && stands_in)
		*user_ns = thin_out(thread, growth.user, period);
	if (!is_spent(source) && !config.user_time_only)
		*system_ns = thin_out(thread, growth.system, period);
}

bool sources_sent_by_timer(const siginfo_t *info)
{
	/* qemu-user takes every SIGIO for a descriptor's, which leaves half of the value in si_overrun. */
	return info->si_code == SI_TIMER &&
	       (info->si_value.sival_ptr == &config || info->si_overrun == (int)(uintptr_t)&config);
}

bool sources_had_descriptor(const struct thread *thread, int fd)
{
	return thread->descriptors_had & descriptor_bit(fd);
}

int sources_last_error(int event)
{
	return load_relaxed(last_errors[event]);
}
