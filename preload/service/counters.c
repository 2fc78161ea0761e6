/* Each counter is one inherited perf event: the kernel gives every new thread a copy, and a read adds them
 * all up. */
#include "service/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/descriptors.h"
#include "base/process.h"
#include "base/text.h"
#include "event/names.h"
#include "event/perf.h"
#include "run.h"
#include "sample/preamble.h"
#include "sample/records.h"
#include "sample/usage.h"

struct reading {
	uint64_t count, enabled_ns, running_ns;
};

BULKY static struct counter {
	uint64_t id; /* the kernel's, by which its descriptor is known */
	int own_fd;
	struct reading last;
} counters[SELFPROF_DUMP_MAX_COUNTERS];

static struct lock lock;
static unsigned changes_seen;
static bool recording; /* since the last reading */

static int try_open(struct perf_event_attr *attr, int group_fd, uint8_t *flags)
{
	attr->inherit_thread = !config_lacks(FACILITY_INHERIT_THREAD);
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
static int open_counter(struct event_spec *spec, int group_fd, uint8_t *flags)
{
	struct perf_event_attr *attr = &spec->attr;

	if (config.perf_forbidden || spec->wall)
		return spec->wall ? -ENOENT : -EPERM;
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

static int kept_fd(int index)
{
	return load_acquire(descriptors.kept[KEPT_FIRST_COUNTER + index]);
}

/* Returns the kept descriptor, or a negative errno. */
static int add_counter(struct event_spec *spec, int group_fd)
{
	int index = preamble.counter_count;
	struct counter_description *description = &counter_descriptions[index];

	*description = (struct counter_description){
		.unit = perf_is_clock(&spec->attr) ? SELFPROF_UNIT_NANOSECONDS : SELFPROF_UNIT_COUNT};
	text_format(description->name, sizeof description->name, "%s", spec->name);
	counters[index] = (struct counter){0};
	int fd = open_counter(spec, group_fd, &description->flags);
	if (fd < 0)
		return fd;
	/* Before Linux 5.13, the first process's counters take in every other. */
	bool counted_above =
		description->flags & SELFPROF_COUNTER_WITH_CHILDREN && process.pid != run.first_pid;
	bool kept = !counted_above && sys(ioctl, fd, PERF_EVENT_IOC_ID, &counters[index].id) == 0 &&
	            descriptors_keep(KEPT_FIRST_COUNTER + index, fd, KEEP_ALWAYS);
	sys(close, fd);
	preamble.counter_count += kept;
	return kept || counted_above ? kept_fd(index) : -EMFILE;
}

void counters_open(enum log_level level)
{
	BULKY static struct event_spec specs[SELFPROF_DUMP_MAX_COUNTERS];
	static int count; /* parsed once: a forked child could not safely load libpfm */
	char why[300];

	if (!config.settings.counters[0])
		return;
	if (!count && (count = event_names_parse(config.settings.counters, specs, COUNT_OF(specs), why,
	                                         sizeof why)) < 0) {
		log_line(level, "SELFPROF_COUNTERS: %s", why);
		note(NULL, NOTE_COUNTERS, "Nothing was counted: %s.", why);
	}
	descriptors_visit();
	for (int i = 0, leader = -1; i < count; i++) {
		leader = i && specs[i].group && specs[i].group == specs[i - 1].group ? leader : -1;

		int fd = add_counter(&specs[i], leader);
		if (fd > 0 && leader < 0)
			leader = fd;
		if (fd >= 0)
			continue;
		if (specs[i].wall)
			text_format(why, sizeof why, "it can only be sampled, with SELFPROF_EVENTS");
		else if (config.perf_forbidden)
			text_format(why, sizeof why, SANDBOX_FORBIDS_PERF);
		else
			event_explain(&specs[i].attr, -fd, why, sizeof why);
		log_line(level, "cannot count %s: %s", specs[i].name, why);
		note(NULL, NOTE_COUNTERS, "%s was not counted: %s.", specs[i].name, why);
	}
	descriptors_leave();
}

static bool write_reading(struct writer *writer, int index, uint64_t now, struct reading growth)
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

void counters_write_first(struct writer *writer)
{
	uint64_t now = preamble.counter_count ? clock_now() : 0;

	recording = usage_is_recording(now);
	changes_seen = usage_changes();
	for (int i = 0; i < preamble.counter_count; i++)
		write_reading(writer, i, now, (struct reading){0});
}

/* The host may have closed it behind libc's back, and opened a file of its own there. */
static bool is_counter(int fd, int index)
{
	uint64_t id = 0;

	return fd > 0 && sys(ioctl, fd, PERF_EVENT_IOC_ID, &id) == 0 && id == counters[index].id;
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
	    !config.settings.counter_interval) {
		note(writer, NOTE_COUNTERS,
		     "The counters take in time when recording was paused; set SELFPROF_COUNTER_INTERVAL to leave it out.");
		wanted = true;
	}
	changes_seen = usage_changes();
	descriptors_visit();
	for (int i = 0; i < preamble.counter_count; i++) {
		struct reading reading = {0}, *last = &counters[i].last;
		int fd = descriptors_are_shared() ? kept_fd(i) : counters[i].own_fd;

		records_begin(writer, now);
		if (!is_counter(fd, i) || sys(read, fd, &reading, sizeof reading) != sizeof reading) {
			note(writer, NOTE_COUNTERS,
			     "The last counts are missing: the program closed the counters' descriptors.");
			continue;
		}
		/* A reading that finds no room is made up for by the next. */
		struct reading growth = {excess(reading.count, last->count),
		                         excess(reading.enabled_ns, last->enabled_ns),
		                         excess(reading.running_ns, last->running_ns)};
		if (!wanted || write_reading(writer, i, now, growth))
			*last = (struct reading){last->count + growth.count,
			                         last->enabled_ns + growth.enabled_ns,
			                         last->running_ns + growth.running_ns};
	}
	descriptors_leave();
	lock_release(&lock);
}

void counters_read(struct writer *writer, uint64_t now)
{
	read_all(writer, now, false);
}

void counters_read_at_change(struct writer *writer, uint64_t now)
{
	read_all(writer, now, true);
}

void counters_enable(void)
{
	for (int i = 0; i < preamble.counter_count; i++)
		if (is_counter(kept_fd(i), i))
			sys(ioctl, kept_fd(i), PERF_EVENT_IOC_ENABLE, 0);
}

void counters_remember_descriptors(void)
{
	for (int i = 0; i < preamble.counter_count; i++)
		counters[i].own_fd = kept_fd(i);
}

void counters_after_fork(void)
{
	for (int i = 0; i < preamble.counter_count; i++) {
		int fd = swap_atomic(descriptors.kept[KEPT_FIRST_COUNTER + i], 0);

		if (is_counter(fd, i))
			sys(close, fd);
	}
	preamble.counter_count = 0;
	lock = (struct lock){0};
}
