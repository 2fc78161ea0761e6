/* Chooses the attributes and periods of perf events, and explains those that cannot be opened. */
#include <errno.h>

#include "capture/preamble.h"
#include "common/event/cores.h"
#include "common/event/perf.h"
#include "sources/perf_limits.h"
#include "sources/perf_sampling.h"
#include "sources/sigtrap.h"

/* Of cycles and instructions: some ten times what a handler takes. Other events are judged as they run. */
#define SHORTEST_WORK_PERIOD 50021

static uint64_t asked_frequency(void)
{
	return events.chosen_frequency ? events.chosen_frequency : settings.frequency;
}

static uint64_t asked_period(void)
{
	return events.chosen_frequency ? 0 : settings.period;
}

static uint64_t choose_clock_period(struct perf_event_attr *attr, bool only_clocks, enum log_level level)
{
	uint64_t frequency = attr->freq ? attr->sample_freq : asked_frequency(), period = attr->sample_period;

	/* Beside other events, a period too short for a clock is meant for them. */
	if (!period && asked_period() &&
	    (only_clocks || (!frequency && asked_period() >= SHORTEST_CLOCK_PERIOD)))
		period = asked_period();
	else if (!period || attr->freq)
		period = settings_clock_period(
			least(frequency ? frequency : DEFAULT_FREQUENCY, HIGHEST_FREQUENCY));
	if (only_clocks && asked_period() && asked_frequency())
		log_line(
			level,
			"SELFPROF_FREQ and SELFPROF_PERIOD both set the rate, and the period is used; set only one");
	if (period < SHORTEST_CLOCK_PERIOD) {
		log_line(
			level,
			"a period of %lu ns would starve the program, so 50000 is used; a clock's period is in nanoseconds",
			period);
		period = SHORTEST_CLOCK_PERIOD;
	}
	attr->freq = 0;
	return period;
}

static bool counts_work(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (attr->config == PERF_COUNT_HW_CPU_CYCLES || attr->config == PERF_COUNT_HW_REF_CPU_CYCLES ||
	        attr->config == PERF_COUNT_HW_INSTRUCTIONS);
}

/* The kernel refuses a frequency above its limit, and throttles one near it. */
static uint64_t choose_frequency(const char *name, uint64_t asked)
{
	uint64_t safe = perf_limits_safe_rate(), rate = least(asked, safe ? safe : asked);

	if (rate < least(asked, HIGHEST_FREQUENCY))
		note(NULL,
		     "The kernel throttles fast sampling, so %s was sampled at %lu Hz. Raise kernel.perf_event_max_sample_rate.",
		     name, rate);
	return least(rate, HIGHEST_FREQUENCY);
}

static uint64_t choose_period(struct perf_event_attr *attr, const struct event_spec *spec,
                              enum log_level level)
{
	uint64_t period = attr->sample_period ? attr->sample_period : asked_period();

	if (!period && perf_is_hardware(attr) && asked_frequency()) {
		attr->freq = 1;
		period = asked_frequency();
	}
	if (attr->freq) {
		attr->sample_type = PERF_SAMPLE_PERIOD;
		return choose_frequency(spec->name, period);
	}
	if (period && period < SHORTEST_WORK_PERIOD && counts_work(attr)) {
		log_line(level, "a period of %lu %s would starve the program, so %d is used", period,
		         spec->name, SHORTEST_WORK_PERIOD);
		note(NULL,
		     "The period of %s was raised from %lu to %d, or the program could not have advanced.",
		     spec->name, period, SHORTEST_WORK_PERIOD);
		return SHORTEST_WORK_PERIOD;
	}
	return period ? period : spec->default_period;
}

static void refuse(struct planned_event *event)
{
	event->refused = true;
	if (event->index == events.clock && settings.source != SOURCE_PERF)
		events.all[event->index].source = SELFPROF_SOURCE_TIMER;
}

static void add_clock(struct planned_event *event, const struct event_spec *spec, bool only_clocks,
                      enum log_level level)
{
	if (event->attr.exclude_user)
		log_line(
			level,
			"%s would interrupt system calls, so all CPU time is sampled; system time is marked in the report",
			spec->name);
	/* An overflow in the kernel would cut the host's system calls short. */
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	event->attr.exclude_user = 0;
	event->index = events_add(spec->name, SELFPROF_UNIT_NANOSECONDS, SELFPROF_SOURCE_PERF,
	                          choose_clock_period(&event->attr, only_clocks, level));
	if (events.clock >= 0)
		return;
	events.clock = event->index;
	events.user_time_only = spec->privilege_given && spec->attr.exclude_kernel;
	if (settings.source == SOURCE_TIMER)
		refuse(event);
}

static void add_other(struct planned_event *event, const struct event_spec *spec, enum log_level level)
{
	event->index = events_add(spec->name, SELFPROF_UNIT_COUNT, SELFPROF_SOURCE_PERF,
	                          choose_period(&event->attr, spec, level));
	events.all[event->index].by_frequency = event->attr.freq;
	events.fire_in_kernel |= !event->attr.exclude_kernel;
	event->is_hardware = perf_is_hardware(&event->attr) && !event->attr.freq;
	if (!event->attr.exclude_kernel)
		log_line(
			level,
			"%s fires in the kernel, so sampling it may interrupt system calls with EINTR; SELFPROF_COUNTERS counts it safely",
			spec->name);
}

/* Makes the last event of the plan into one for each kind of core. */
static void spread_over_cores(const struct event_spec *spec)
{
	BULKY static struct core_kinds kinds;
	const struct planned_event model = perf_plan.events[perf_plan.count - 1];
	int room = MOST_PLANNED - perf_plan.count + 1 - (MOST_EVENTS - events.count);

	if (!kinds.count)
		cores_find(&kinds);
	for (int i = 0; i < kinds.count && !spec->any_core; i++)
		if (kinds.items[i].type == spec->attr.type)
			note(NULL, "%s was sampled only while threads ran on the cores of %s.", spec->name,
			     kinds.items[i].pmu);
	if (!kinds.count || !spec->any_core)
		return;
	perf_plan.count--;
	for (int i = 0; i < kinds.count && i < room; i++) {
		struct planned_event *event = &perf_plan.events[perf_plan.count++];

		*event = model;
		event->pmu = kinds.items[i].pmu;
		cores_encode(&kinds.items[i], &event->attr);
	}
	if (room < kinds.count)
		note(NULL, "%s was sampled on %d of the %d kinds of core; name fewer hardware events.",
		     spec->name, room, kinds.count);
}

static bool perf_take_event(const struct event_spec *spec, bool only_clocks, enum log_level level)
{
	if (spec->wall)
		return false;

	struct planned_event *event = &perf_plan.events[perf_plan.count];
	*event = (struct planned_event){.attr = spec->attr};
	event->attr.remove_on_exec = !settings_lack(FACILITY_REMOVE_ON_EXEC);
	if (perf_is_clock(&event->attr))
		add_clock(event, spec, only_clocks, level);
	else
		add_other(event, spec, level);
	if (sigtrap_suits(&event->attr))
		events.all[event->index].flags |= SELFPROF_DUMP_EVENT_BY_TRAP;
	perf_plan.rings |= perf_plan.count > 0 || !perf_is_clock(&event->attr);
	perf_plan.count++;
	if (perf_is_hardware(&event->attr))
		spread_over_cores(spec);
	return true;
}

static void perf_review(enum log_level level)
{
	for (struct planned_event *event = perf_plan.events; event < perf_plan.events + perf_plan.count;
	     event++) {
		const char *name = events.all[event->index].name;
		int error = load_relaxed(event->last_error);
		char why[300];

		if (!error)
			continue;
		if (error != EMFILE && error != ENFILE && !perf_shortage(error))
			refuse(event);
		if (profiler.perf_forbidden) /* an explanation would try the call */
			text_format(why, sizeof why, SANDBOX_FORBIDS_PERF);
		else if (perf_shortage(error))
			text_format(why, sizeof why, "%s", perf_shortage(error));
		else
			event_explain(&event->attr, error, why, sizeof why);
		if (event->index == events.clock && settings.source == SOURCE_AUTO) {
			note(NULL,
			     "Samples come from a CPU timer, at no more than the kernel's tick rate, because %s.",
			     why);
		} else if (event->pmu) {
			note(NULL, "%s was not sampled on the cores of %s: %s.", name, event->pmu, why);
			log_line(level, "cannot sample %s on %s: %s", name, event->pmu, why);
		} else {
			note(NULL, "%s was not sampled: %s.", name, why);
			log_line(level, "cannot sample %s: %s", name, why);
		}
	}
}

/* Or the page faults of the first samples would be sampled as the host's. */
static void perf_open_image(enum log_level level)
{
	(void)level;
	if (perf_plan.rings)
		stacks_warm_up();
}

const struct source perf_source = {
	.take_event = perf_take_event,
	.configure = perf_configure,
	.review = perf_review,
	.open = perf_open_image,
	.after_fork = perf_after_fork,
	.thread_begin = perf_thread_begin,
	.thread_end = perf_thread_end,
	.revoke = perf_revoke,
};
