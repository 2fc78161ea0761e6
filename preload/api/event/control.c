/* What can be done with an open event. All of it is safe in a signal handler. */
#include <errno.h>

#include "api/event/internal.h"
#include "common/base/sys.h"
#include "common/event/perf.h"

enum action { ENABLE, DISABLE, RESET, REFRESH, SET_PERIOD };

static bool is_on(const struct slot *slot, int cpu)
{
	return cpu == SELFPROF_ALL_CPUS || slot->target.cpu == cpu;
}

static int refuse_cpu(void)
{
	return api_fail(ENODEV, "the event was not opened on that CPU; name it in opts.cpus");
}

static int checked(long result)
{
	if (result >= 0)
		return 0;
	return api_fail((int)-result,
	                result == -EBADF || result == -ENOTTY
	                        ? "the event's descriptor has been closed behind the library's back"
	                        : "the kernel refused the request; see the errno");
}

int slot_read(const struct slot *slot, struct reading *reading)
{
	*reading = (struct reading){0};

	long length = sys(read, slot->fd, reading, sizeof(*reading));

	return length == 0
	               ? api_fail(ENOSPC, "a pinned event found no free counter; leave out :D, or open fewer")
	               : checked(length);
}

static int act(const struct selfprof_event *event, struct slot *slot, enum action action, uint64_t value)
{
	int result;

	switch (action) {
	case ENABLE:
		limit_resume(slot->fd);
		return checked(sys(ioctl, slot->fd, PERF_EVENT_IOC_ENABLE, 0));
	case DISABLE:
		return checked(sys(ioctl, slot->fd, PERF_EVENT_IOC_DISABLE, 0));
	case RESET:
		/* The kernel resets neither the times nor the counts of children that have ended. */
		result = checked(sys(ioctl, slot->fd, PERF_EVENT_IOC_RESET, 0));
		return result < 0 ? result : slot_read(slot, &slot->zero);
	case REFRESH:
		if (!limit_is_ours(&event->attr))
			return checked(sys(ioctl, slot->fd, PERF_EVENT_IOC_REFRESH, value));
		result = limit_add(slot->fd, event->signal, (int)value);
		return result < 0 ? result : checked(sys(ioctl, slot->fd, PERF_EVENT_IOC_ENABLE, 0));
	case SET_PERIOD:
		result = checked(sys(ioctl, slot->fd, PERF_EVENT_IOC_PERIOD, &value));
		if (result == 0)
			slot->period = request_period_in_force(&event->attr, value);
		return result;
	}
	return -EINVAL;
}

/* One failure does not keep the other slots from being, say, disabled. */
static int act_on_cpu(struct selfprof_event *event, int cpu, enum action action, uint64_t value)
{
	int result = 0;
	bool found = event->slot_count == 0;

	for (struct slot *slot = event->slots; slot < event->slots + event->slot_count; slot++) {
		int outcome = is_on(slot, cpu) ? act(event, slot, action, value) : 0;

		found |= is_on(slot, cpu);
		result = outcome < 0 ? outcome : result;
	}
	return found ? result : refuse_cpu();
}

static int check_limit(const struct selfprof_event *event, int overflows)
{
	if (overflows < 1)
		return api_fail(EINVAL,
		                "an overflow limit is at least 1; for none, use selfprof_event_enable");
	if (!event->attr.sample_period)
		return api_fail(EINVAL,
		                "an event that only counts never overflows; open it with opts.period");
	if (event->attr.inherit)
		return api_fail(
			EINVAL,
			"the kernel keeps no overflow limit for an inherited event; leave out SELFPROF_EVENT_INHERIT");
	return 0;
}

int selfprof_event_enable_cpu(struct selfprof_event *event, int cpu)
{
	return act_on_cpu(event, cpu, ENABLE, 0);
}

int selfprof_event_disable_cpu(struct selfprof_event *event, int cpu)
{
	return act_on_cpu(event, cpu, DISABLE, 0);
}

int selfprof_event_reset_cpu(struct selfprof_event *event, int cpu)
{
	return act_on_cpu(event, cpu, RESET, 0);
}

int selfprof_event_refresh_cpu(struct selfprof_event *event, int cpu, int overflows)
{
	int result = check_limit(event, overflows);

	return result < 0 ? result : act_on_cpu(event, cpu, REFRESH, (uint64_t)overflows);
}

int selfprof_event_set_period_cpu(struct selfprof_event *event, int cpu, uint64_t period)
{
	if (period == 0 || period > INT64_MAX)
		return api_fail(EINVAL, "a period is at least 1, and fits in 63 bits");
	if (!event->attr.sample_period || event->attr.freq)
		return api_fail(EINVAL, "the event has no fixed period to change; open it with opts.period");
	return act_on_cpu(event, cpu, SET_PERIOD, period);
}

uint64_t selfprof_event_period_cpu(const struct selfprof_event *event, int cpu)
{
	uint64_t period = 0;

	for (const struct slot *slot = event->slots; slot < event->slots + event->slot_count; slot++) {
		uint64_t own = slot->period;

		if (!is_on(slot, cpu))
			continue;
		if (period && own != period)
			return 0;
		period = own;
	}
	return period;
}

uint64_t count_scale(uint64_t value, uint64_t enabled, uint64_t running)
{
	if (running == 0 || running >= enabled)
		return value;

	double extra = (double)value * ((double)(enabled - running) / (double)running) + 0.5;

	return extra >= 0x1p64 || __builtin_add_overflow(value, (uint64_t)extra, &value) ? UINT64_MAX : value;
}

/* Sums the slots that watch what `*next` does, and moves past them. A thread's slot on one CPU is enabled for
 * the time that the thread spends on any, so its slots have one time enabled between them. */
static int read_thread(const struct slot **next, const struct slot *end, int cpu, struct reading *sum,
                       bool *found)
{
	const struct slot *first = *next, *slot = first;
	struct reading now;

	do {
		if (!is_on(slot, cpu))
			continue;

		int result = slot_read(slot, &now);

		if (result < 0)
			return result;
		*found = true;
		sum->value += now.value - slot->zero.value;
		sum->running += now.running - slot->zero.running;
		if (sum->enabled < now.enabled - slot->zero.enabled)
			sum->enabled = now.enabled - slot->zero.enabled;
	} while (++slot < end && first->target.tid != -1 && slot->target.tid == first->target.tid);
	*next = slot;
	return 0;
}

int selfprof_event_read_cpu(const struct selfprof_event *event, int cpu, struct selfprof_count *count)
{
	const struct slot *slot = event->slots, *end = slot + event->slot_count;
	bool takes_turns = perf_is_hardware(&event->attr);
	/* Time that a thread spent on other CPUs looks like time lost to taking turns, and must not be made
	 * up. */
	bool scales = (takes_turns || event->follows) &&
	              (slot->target.tid == -1 || (cpu == SELFPROF_ALL_CPUS && !event->some_cpus));
	bool found = false;

	*count = (struct selfprof_count){0};
	while (slot < end) {
		struct reading sum = {0};
		int result = read_thread(&slot, end, cpu, &sum, &found);

		if (result < 0)
			return result;
		count->value += sum.value;
		count->scaled += scales ? count_scale(sum.value, sum.enabled, sum.running) : sum.value;
		count->time_enabled += sum.enabled > sum.running ? sum.enabled : sum.running;
		count->time_running += sum.running;
	}
	return found ? 0 : refuse_cpu();
}

int selfprof_event_enable(struct selfprof_event *event)
{
	return selfprof_event_enable_cpu(event, SELFPROF_ALL_CPUS);
}

int selfprof_event_disable(struct selfprof_event *event)
{
	return selfprof_event_disable_cpu(event, SELFPROF_ALL_CPUS);
}

int selfprof_event_reset(struct selfprof_event *event)
{
	return selfprof_event_reset_cpu(event, SELFPROF_ALL_CPUS);
}

int selfprof_event_refresh(struct selfprof_event *event, int overflows)
{
	return selfprof_event_refresh_cpu(event, SELFPROF_ALL_CPUS, overflows);
}

int selfprof_event_set_period(struct selfprof_event *event, uint64_t period)
{
	return selfprof_event_set_period_cpu(event, SELFPROF_ALL_CPUS, period);
}

uint64_t selfprof_event_period(const struct selfprof_event *event)
{
	return selfprof_event_period_cpu(event, SELFPROF_ALL_CPUS);
}

int selfprof_event_read(const struct selfprof_event *event, struct selfprof_count *count)
{
	return selfprof_event_read_cpu(event, SELFPROF_ALL_CPUS, count);
}

const char *selfprof_event_name(const struct selfprof_event *event)
{
	return event->name;
}

const struct perf_event_attr *selfprof_event_attr(const struct selfprof_event *event)
{
	return &event->attr;
}

/* -1 if it has no such descriptor. A handler may run before the caller has stored its event, hence NULL. */
static long index_of(const struct selfprof_event *event, int fd)
{
	for (size_t i = 0; event && i < event->slot_count; i++)
		if (event->slots[i].fd == fd)
			return (long)i;
	return -1;
}

static int refuse_fd(void)
{
	return api_fail(EBADF, "that descriptor is not one of the event's");
}

bool selfprof_event_has_fd(const struct selfprof_event *event, int fd)
{
	return index_of(event, fd) >= 0;
}

int selfprof_event_locate_fd(const struct selfprof_event *event, int fd, pid_t *tid, int *cpu)
{
	long index = index_of(event, fd);

	if (index < 0)
		return refuse_fd();
	if (tid)
		*tid = event->slots[index].target.tid;
	if (cpu)
		*cpu = event->slots[index].target.cpu;
	return 0;
}

int selfprof_event_refresh_fd(struct selfprof_event *event, int fd, int overflows)
{
	long index = index_of(event, fd);
	int result = index < 0 ? refuse_fd() : check_limit(event, overflows);

	return result < 0 ? result : act(event, &event->slots[index], REFRESH, (uint64_t)overflows);
}

size_t selfprof_event_fd_count(const struct selfprof_event *event)
{
	return event->slot_count;
}

int selfprof_event_fd(const struct selfprof_event *event, size_t index)
{
	return index < event->slot_count ? event->slots[index].fd
	                                 : api_fail(ERANGE, "the event has fewer descriptors than that");
}
