/* SELFPROF_COUNTERS: events that are counted across all threads, not sampled. Each is one inherited perf
 * event: the kernel gives every new thread a copy, and a read adds them all up. */
#include <errno.h>
#include <sys/ioctl.h>

#include "capture/capture.h"
#include "capture/preamble.h"
#include "capture/usage.h"
#include "common/base/descriptors.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/event/cores.h"
#include "common/event/perf.h"
#include "sources/source.h"

struct counter_totals {
	uint64_t count, enabled_ns, running_ns;
};

/* A counter has one part, or one for each kind of core. Each has a kept descriptor. */
#define MOST_PARTS (KEPT_SLOTS - KEPT_FIRST_COUNTER)

BULKY static struct counter_part {
	uint64_t id; /* the kernel's, by which its descriptor is known */
	int own_fd;
} parts[MOST_PARTS];
static int part_count;

BULKY static struct open_counter {
	int first_part, end_part;
	struct counter_totals last;
} counters[SELFPROF_DUMP_MAX_COUNTERS];

static struct lock lock;
static unsigned changes_seen;
static bool recording; /* since the last reading */

static int try_open(struct perf_event_attr *attr, int group_fd, uint8_t *flags)
{
	attr->inherit_thread = !settings_lack(FACILITY_INHERIT_THREAD);
	int fd = perf_open(attr, 0, -1, group_fd, true);
	if (fd == -EINVAL && attr->inherit_thread) {
		attr->inherit_thread = 0;
		fd = perf_open(attr, 0, -1, group_fd, true);
	}
	if (fd >= 0 && !attr->inherit_thread)
		*flags |= SELFPROF_COUNTER_WITH_CHILDREN;
	return fd;
}

/* As perf stat does, counts the kernel's share too where that is allowed. */
static int open_part(const struct event_spec *spec, const struct core_kind *kind, int group_fd,
                     uint8_t *flags)
{
	struct perf_event_attr own = spec->attr, *attr = &own;

	if (profiler.perf_forbidden || spec->wall)
		return spec->wall ? -ENOENT : -EPERM;
	if (kind && spec->any_core)
		cores_encode(kind, attr);
	attr->inherit = 1;
	attr->sample_period = attr->freq = 0;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (spec->privilege_given || !attr->exclude_kernel)
		return try_open(attr, group_fd, flags);

	struct perf_event_attr whole = *attr;
	whole.exclude_kernel = whole.exclude_hv = 0;
	int fd = try_open(&whole, group_fd, flags);
	if (fd >= 0)
		return fd;
	if (!perf_is_clock(attr)) /* a clock's count is the same either way */
		*flags |= SELFPROF_COUNTER_USER_ONLY;
	return try_open(attr, group_fd, flags);
}

static int kept_fd(int part)
{
	return load_acquire(descriptors.kept[KEPT_FIRST_COUNTER + part]);
}

/* The host may have closed it behind libc's back, and opened a file of its own there. */
static bool is_counter(int fd, int part)
{
	uint64_t id = 0;

	return fd > 0 && sys(ioctl, fd, PERF_EVENT_IOC_ID, &id) == 0 && id == parts[part].id;
}

static void close_parts_from(int first)
{
	while (part_count > first) {
		int fd = swap_atomic(descriptors.kept[KEPT_FIRST_COUNTER + --part_count], 0);

		if (is_counter(fd, part_count))
			sys(close, fd);
	}
}

/* Takes the descriptor, which may be a failure. */
static int keep_part(int fd)
{
	if (fd < 0)
		return fd;
	bool kept = part_count < MOST_PARTS &&
	            sys(ioctl, fd, PERF_EVENT_IOC_ID, &parts[part_count].id) == 0 &&
	            descriptors_keep(KEPT_FIRST_COUNTER + part_count, fd, KEEP_ALWAYS);
	sys(close, fd);
	part_count += kept;
	return kept ? 0 : -EMFILE;
}

/* On every kind of core, or not at all. `leader` is its group's first part, or -1. Returns 0 or a negative
 * errno. */
static int add_counter(const struct event_spec *spec, const struct core_kinds *kinds, int leader)
{
	int index = preamble.counter_count, first = part_count, result = 0;
	struct counter_description *description = &counter_descriptions[index];

	*description = (struct counter_description){
		.unit = perf_is_clock(&spec->attr) ? SELFPROF_UNIT_NANOSECONDS : SELFPROF_UNIT_COUNT};
	text_format(description->name, sizeof description->name, "%s", spec->name);
	for (int i = 0; result == 0 && i < (kinds ? kinds->count : 1); i++)
		result = keep_part(open_part(spec, kinds ? &kinds->items[i] : NULL,
		                             leader < 0 ? -1 : kept_fd(leader + i), &description->flags));
	/* Before Linux 5.13, the first process's counters take in every other. */
	if (result < 0 || (description->flags & SELFPROF_COUNTER_WITH_CHILDREN &&
	                   !(dump.header->flags & SELFPROF_DUMP_FIRST)))
		close_parts_from(first);
	else
		counters[preamble.counter_count++] =
			(struct open_counter){.first_part = first, .end_part = part_count};
	return result;
}

/* Counts the calling thread and all that descend from it. */
static void counters_open(enum log_level level)
{
	BULKY static struct event_spec specs[SELFPROF_DUMP_MAX_COUNTERS];
	BULKY static struct core_kinds kinds;
	static int count; /* parsed once: a forked child could not safely load libpfm */
	char why[300];

	if (!settings.counters[0])
		return;
	stacks_warm_up(); /* or the page faults of the first samples would be counted as the host's */
	if (!count &&
	    (count = event_names_parse(settings.counters, specs, COUNT_OF(specs), why, sizeof why)) < 0) {
		log_line(level, "SELFPROF_COUNTERS: %s", why);
		note(NULL, "Nothing was counted: %s.", why);
	}
	descriptors_visit();
	for (int i = 0, leader = -1; i < count; i++) {
		leader = i && specs[i].group && specs[i].group == specs[i - 1].group ? leader : -1;

		bool each_kind = cores_are_wanted(specs, count, i);
		if (each_kind && !kinds.count)
			cores_find(&kinds);

		int first = part_count,
		    result = add_counter(&specs[i], each_kind && kinds.count ? &kinds : NULL, leader);
		if (part_count > first && leader < 0)
			leader = first;
		if (result == 0)
			continue;
		if (specs[i].wall)
			text_format(why, sizeof why, "it can only be sampled, with SELFPROF_EVENTS");
		else if (profiler.perf_forbidden)
			text_format(why, sizeof why, SANDBOX_FORBIDS_PERF);
		else
			event_explain(&specs[i].attr, -result, why, sizeof why);
		log_line(level, "cannot count %s: %s", specs[i].name, why);
		note(NULL, "%s was not counted: %s.", specs[i].name, why);
	}
	descriptors_leave();
}

static bool write_reading(struct writer *writer, int index, uint64_t now, struct counter_totals growth)
{
	if (!writer_reserve(writer, record_room(4, 1)))
		return false;
	record_begin(writer, SELFPROF_RECORD_READING);
	record_time(writer, now);
	record_number(writer, index);
	record_number(writer, growth.count);
	record_number(writer, growth.enabled_ns);
	record_number(writer, growth.running_ns);
	record_end(writer);
	return true;
}

static void counters_begin(struct writer *writer)
{
	uint64_t now = preamble.counter_count ? clock_now() : 0;

	recording = usage_is_recording(now);
	changes_seen = usage_changes();
	for (int i = 0; i < preamble.counter_count; i++)
		write_reading(writer, i, now, (struct counter_totals){0});
}

/* Each part is enabled all the time, and runs while a thread is on its kind of core. */
static bool read_counter(const struct open_counter *counter, struct counter_totals *sum)
{
	for (int part = counter->first_part; part < counter->end_part; part++) {
		struct counter_totals reading = {0};
		int fd = descriptors_are_shared() ? kept_fd(part) : parts[part].own_fd;

		if (!is_counter(fd, part) || sys(read, fd, &reading, sizeof reading) != sizeof reading)
			return false;
		sum->count += reading.count;
		sum->running_ns += reading.running_ns;
		sum->enabled_ns = most(most(sum->enabled_ns, reading.enabled_ns), sum->running_ns);
	}
	return true;
}

static void read_all(struct writer *writer, uint64_t now, bool changing)
{
	if (!preamble.counter_count)
		return;

	lock_take(&lock);
	bool wanted = recording, recording_now = usage_is_recording(now);
	recording = recording_now;
	/* A change that no reading marked: it came from outside, or with the clock. */
	if ((wanted != recording_now || usage_changes() != changes_seen) && !changing &&
	    !settings.counter_interval) {
		note(writer,
		     "The counters take in time when recording was paused; set SELFPROF_COUNTER_INTERVAL to leave it out.");
		wanted = true;
	}
	changes_seen = usage_changes();
	descriptors_visit();
	for (int i = 0; i < preamble.counter_count; i++) {
		struct counter_totals reading = {0}, *last = &counters[i].last;

		capture_begin(writer, now);
		if (!read_counter(&counters[i], &reading)) {
			note(writer,
			     "The last counts are missing: the program closed the counters' descriptors.");
			continue;
		}
		/* A reading that finds no room is made up for by the next. */
		struct counter_totals growth = {excess(reading.count, last->count),
		                                excess(reading.enabled_ns, last->enabled_ns),
		                                excess(reading.running_ns, last->running_ns)};
		if (!wanted || write_reading(writer, i, now, growth))
			*last = (struct counter_totals){last->count + growth.count,
			                                last->enabled_ns + growth.enabled_ns,
			                                last->running_ns + growth.running_ns};
	}
	descriptors_leave();
	lock_release(&lock);
}

/* A reading just after the program has started or stopped recording leaves out what was counted while paused.
 */
static void counters_flush(struct writer *writer, uint64_t now, bool ends)
{
	read_all(writer, now, !ends);
}

static bool counters_need_service(void)
{
	return settings.counter_interval && settings.counters[0];
}

static uint64_t counters_serve(struct writer *writer, uint64_t now, bool first)
{
	static uint64_t due;

	/* The service thread has a table of its own, whose copies keep their numbers whatever the host does.
	 */
	for (int i = 0; first && i < part_count; i++)
		parts[i].own_fd = kept_fd(i);
	if (first) {
		due = preamble.counter_count ? now + settings.counter_interval : UINT64_MAX;
	} else if (now >= due) {
		read_all(writer, now, false);
		/* On a fixed grid, so that a late reading does not shift the rest. */
		due += ((now - due) / settings.counter_interval + 1) * settings.counter_interval;
	}
	return due;
}

static void counters_renew(void)
{
	for (int i = 0; i < part_count; i++)
		if (is_counter(kept_fd(i), i))
			sys(ioctl, kept_fd(i), PERF_EVENT_IOC_ENABLE, 0);
}

static void counters_after_fork(void)
{
	close_parts_from(0);
	preamble.counter_count = 0;
	lock = (struct lock){0};
}

const struct source counters_source = {
	.open = counters_open,
	.begin = counters_begin,
	.flush = counters_flush,
	.renew = counters_renew,
	.after_fork = counters_after_fork,
	.needs_service = counters_need_service,
	.serve = counters_serve,
};
