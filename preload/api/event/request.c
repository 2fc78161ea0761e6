/* Turns what the caller asked for into a perf_event_attr. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "api/event/ring_internal.h"
#include "common/event/perf.h"

#define RING_FLAGS (SELFPROF_EVENT_RING | SELFPROF_EVENT_OVERWRITE | SELFPROF_EVENT_TASK_RECORDS)
#define KNOWN_FLAGS (SELFPROF_EVENT_TASK_RECORDS * 2 - 1)
#define STRUCT_MAX 4096
#define RING_SIZE_MAX (1UL << 30)
/* The kernel never sets a clock's timer for less. */
#define CLOCK_PERIOD_MIN 10000

/* Copies a struct that may be of an older or a newer size. False if that would lose something. */
static bool copy_sized(void *to, size_t size, const void *from, size_t given)
{
	memset(to, 0, size);
	memcpy(to, from, given < size ? given : size);
	for (size_t i = size; i < given; i++)
		if (((const char *)from)[i])
			return false;
	return true;
}

static const char *mistake_in(const struct selfprof_event_opts *opts)
{
	bool has_threads = opts->thread_count || opts->process_count,
	     whole_cpu = opts->flags & SELFPROF_EVENT_WHOLE_CPU;

	if (opts->flags & ~(uint64_t)KNOWN_FLAGS)
		return "opts.flags has a bit that this version of libselfprof does not know";
	if (opts->signal < 0 || opts->signal >= NSIG || opts->signal == SIGKILL || opts->signal == SIGSTOP)
		return "opts.signal is not a signal that can be handled; try SIGIO";
	if (opts->handler && !opts->signal)
		return "opts.handler needs opts.signal; try SIGIO";
	if (opts->owner != SELFPROF_OWNER_THREAD && opts->owner != SELFPROF_OWNER_PROCESS)
		return "opts.owner must be SELFPROF_OWNER_THREAD or SELFPROF_OWNER_PROCESS";
	if (opts->period && opts->frequency)
		return "give opts.period or opts.frequency, not both";
	if (opts->period > INT64_MAX)
		return "opts.period must fit in 63 bits";
	if (!opts->threads != !opts->thread_count || !opts->processes != !opts->process_count ||
	    !opts->cpus != !opts->cpu_count)
		return "opts.threads, opts.processes and opts.cpus each go with a count that is not zero";
	if (whole_cpu && has_threads)
		return "SELFPROF_EVENT_WHOLE_CPU watches every task; leave out opts.threads and opts.processes";
	if (opts->group && (has_threads || whole_cpu || opts->cpu_count))
		return "a member of opts.group monitors what its leader does; leave out its threads and CPUs";
	if (opts->group && opts->group->follows)
		return "opts.group is itself a member of a group; name that group's leader";
	if (opts->ring_size > RING_SIZE_MAX || opts->wakeup_bytes > RING_SIZE_MAX)
		return "opts.ring_size and opts.wakeup_bytes may be 1 GiB at most";
	return NULL;
}

int request_options(const struct selfprof_event_opts *given, struct selfprof_event_opts *opts)
{
	*opts = (struct selfprof_event_opts){0};
	if (!given)
		return 0;
	if (given->sz < sizeof(given->sz) || given->sz > STRUCT_MAX)
		return api_fail(EINVAL,
		                "opts.sz is not the size of the options; declare them with SELFPROF_OPTS");
	if (!copy_sized(opts, sizeof(*opts), given, given->sz))
		return api_fail(EINVAL,
		                "the options set a field that this version of libselfprof does not know");
	if (opts->group && opts->group->attr.inherit)
		opts->flags |= SELFPROF_EVENT_INHERIT;

	const char *mistake = mistake_in(opts);

	return mistake ? api_fail(EINVAL, mistake) : 0;
}

int request_copy_attr(const struct perf_event_attr *given, struct perf_event_attr *attr)
{
	if (!given)
		return api_fail(EINVAL, "the perf_event_attr is NULL");

	/* As for the kernel, zero is the first size that there was. */
	size_t size = given->size ? given->size : PERF_ATTR_SIZE_VER0;

	if (size < PERF_ATTR_SIZE_VER0 || size > STRUCT_MAX)
		return api_fail(EINVAL, "attr.size is not the size of a perf_event_attr");
	if (!copy_sized(attr, sizeof(*attr), given, size))
		return api_fail(
			E2BIG,
			"the perf_event_attr sets a field that is newer than this build of libselfprof");
	attr->size = sizeof(*attr);
	return 0;
}

bool request_needs_ring(const struct event_spec *spec, const struct selfprof_event_opts *opts)
{
	const struct perf_event_attr *attr = &spec->attr;

	return (opts->flags & RING_FLAGS) || opts->ring || opts->ring_size || opts->sample_type ||
	       opts->wakeup_bytes || spec->overwrite || attr->sample_type || attr->write_backward ||
	       attr->task || attr->comm || attr->mmap || attr->mmap2 || attr->mmap_data ||
	       attr->context_switch;
}

uint64_t request_period_in_force(const struct perf_event_attr *attr, uint64_t period)
{
	return attr->freq                                                   ? 0
	       : perf_is_clock(attr) && period && period < CLOCK_PERIOD_MIN ? CLOCK_PERIOD_MIN
	                                                                    : period;
}

static void choose_period(struct event_spec *spec, const struct selfprof_event_opts *opts, bool samples)
{
	struct perf_event_attr *attr = &spec->attr;
	/* Only a name has a default period. Its own term outranks options that a whole list shares. */
	bool has_term = spec->default_period && attr->sample_period;

	if (!has_term && (opts->period || opts->frequency)) {
		attr->freq = opts->frequency != 0;
		attr->sample_period = opts->period | opts->frequency;
	} else if (!attr->sample_period && samples) {
		attr->sample_period = spec->default_period;
	}
	/* The kernel does the same, after which the period can be read and set. */
	if (attr->freq && attr->sample_freq && perf_is_clock(attr)) {
		attr->freq = 0;
		attr->sample_period = attr->sample_freq < 1000000000 ? 1000000000 / attr->sample_freq : 1;
	}
}

static void choose_records(struct event_spec *spec, const struct selfprof_event_opts *opts, bool first)
{
	struct perf_event_attr *attr = &spec->attr;
	bool counted_in_software = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT ||
	                           (attr->type == PERF_TYPE_SOFTWARE && !perf_is_clock(attr));

	attr->sample_type |= opts->sample_type;
	if (!attr->sample_type)
		attr->sample_type = PERF_SAMPLE_IP;
	attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	/* With this bit, the kernel ignores such an event's period and samples every occurrence. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	else if (counted_in_software && attr->sample_period > 1)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
	attr->read_format |= FORMAT_LOST;

	if (spec->overwrite)
		attr->write_backward = spec->overwrite > 0;
	else if ((opts->flags & SELFPROF_EVENT_OVERWRITE) || (opts->ring && opts->ring->overwrite))
		attr->write_backward = 1;
	if (first && (opts->flags & SELFPROF_EVENT_TASK_RECORDS))
		attr->task = attr->comm = attr->comm_exec = 1;
	if (opts->wakeup_bytes) {
		attr->watermark = 1;
		attr->wakeup_watermark = (uint32_t)opts->wakeup_bytes;
	}
}

void request_complete(struct event_spec *spec, const struct selfprof_event_opts *opts, bool first)
{
	struct perf_event_attr *attr = &spec->attr;
	bool ring = request_needs_ring(spec, opts);

	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->inherit |= !!(opts->flags & SELFPROF_EVENT_INHERIT);
	attr->enable_on_exec |= !!(opts->flags & SELFPROF_EVENT_ENABLE_ON_EXEC);
	/* On every event, since those of a group or a ring must agree. */
	if (!attr->use_clockid) {
		attr->use_clockid = 1;
		attr->clockid = CLOCK_MONOTONIC;
	}
	choose_period(spec, opts, ring || opts->signal);
	if (ring)
		choose_records(spec, opts, first);
}
