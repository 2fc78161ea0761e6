/* Chooses the events, their periods and their sources. */
#include "plan.h"

#include <errno.h>

#include "base/process.h"
#include "base/text.h"
#include "event/names.h"
#include "event/perf.h"
#include "run.h"
#include "sample/preamble.h"
#include "sample/sources.h"
#include "settings/output.h"

#define DEFAULT_EVENT "task-clock"

static unsigned kernel_version(void)
{
	const char *release = preamble.system.release;
	unsigned major = text_take_number(&release, 10);

	return major * 100 + text_take_number(&release, 10);
}

static void choose_clock_period(struct sampled_event *event, bool alone, enum log_level level)
{
	const struct settings *settings = &config.settings;
	uint64_t frequency = event->attr.freq ? event->attr.sample_freq : settings->frequency;

	/* Beside other events, a period too short for a clock is meant for them. */
	if (!event->attr.sample_period && settings->period &&
	    (alone || (!frequency && settings->period >= SHORTEST_CLOCK_PERIOD)))
		event->period = settings->period;
	else if (!event->attr.sample_period || event->attr.freq)
		event->period = config_clock_period(
			least(frequency ? frequency : DEFAULT_FREQUENCY, HIGHEST_FREQUENCY));
	if (alone && settings->period && settings->frequency)
		log_line(
			level,
			"SELFPROF_FREQ and SELFPROF_PERIOD both set the rate, and the period is used; set only one");
	if (event->period < SHORTEST_CLOCK_PERIOD) {
		log_line(
			level,
			"a period of %lu ns would starve the program, so 50000 is used; a clock's period is in nanoseconds",
			event->period);
		event->period = SHORTEST_CLOCK_PERIOD;
	}
	event->attr.freq = 0;
}

static void choose_period(struct sampled_event *event, uint64_t default_period)
{
	bool hardware = event->attr.type != PERF_TYPE_SOFTWARE && event->attr.type != PERF_TYPE_TRACEPOINT &&
	                event->attr.type != PERF_TYPE_BREAKPOINT;

	if (!event->period && !config.settings.period && hardware && config.settings.frequency) {
		event->attr.freq = 1;
		event->period = config.settings.frequency;
	}
	if (!event->period)
		event->period = config.settings.period ? config.settings.period : default_period;
	if (event->attr.freq)
		event->attr.sample_type = PERF_SAMPLE_PERIOD;
}

static void add_event(const struct event_spec *spec, int index, bool alone, enum log_level level)
{
	struct sampled_event *event = &config.events[config.event_count];

	*event = (struct sampled_event){
		.attr = spec->attr, .period = spec->attr.sample_period, .index = index};
	text_format(event->name, sizeof event->name, "%s", spec->name);
	event->attr.remove_on_exec = !config_lacks(FACILITY_REMOVE_ON_EXEC);
	if (perf_is_clock(&event->attr)) {
		if (config.clock < 0) {
			config.clock = config.event_count;
			config.user_time_only = spec->privilege_given && spec->attr.exclude_kernel;
			event->refused = config.settings.source == SOURCE_TIMER;
		}
		if (event->attr.exclude_user)
			log_line(
				level,
				"%s would interrupt system calls, so all CPU time is sampled; system time is marked in the report",
				spec->name);
		/* An overflow in the kernel would cut the host's system calls short. */
		event->attr.exclude_kernel = event->attr.exclude_hv = 1;
		event->attr.exclude_user = 0;
		choose_clock_period(event, alone, level);
	} else {
		choose_period(event, spec->default_period);
		if (!event->attr.exclude_kernel)
			log_line(
				level,
				"%s fires in the kernel, so sampling it may interrupt system calls with EINTR; SELFPROF_COUNTERS counts it safely",
				spec->name);
	}
	config.rings |= config.event_count > 0 || !perf_is_clock(&event->attr);
	config.event_count++;
}

void plan_events(enum log_level level)
{
	struct event_spec specs[MOST_EVENTS + 1];
	const char *text = config.settings.events;
	char why[384];
	int count = event_names_parse(*text ? text : DEFAULT_EVENT, specs, MOST_EVENTS, why, sizeof why),
	    others = 0, index = 0;

	if (count <= 0) {
		if (count < 0)
			log_line(level, "SELFPROF_EVENTS: %s; sampling " DEFAULT_EVENT " instead", why);
		count = event_names_parse(DEFAULT_EVENT, specs, 1, why, sizeof why);
	}
	config.clock = config.wall_index = -1;
	if (config.chosen_frequency) {
		config.settings.frequency = config.chosen_frequency;
		config.settings.period = 0;
	}
	for (int i = 0; i < count; i++)
		others += !specs[i].wall && !perf_is_clock(&specs[i].attr);
	for (int i = 0; i < count; i++) {
		bool repeated = false;

		for (int j = 0; j < i; j++)
			repeated |= strcmp(specs[i].name, specs[j].name) == 0;
		if (repeated)
			continue;
		if (specs[i].wall)
			config.wall_index = index++;
		else
			add_event(&specs[i], index++, !others, level);
	}
	/* The running part of wall time is a clock's samples. */
	if (config.wall_index >= 0 && config.clock < 0 &&
	    event_names_parse(DEFAULT_EVENT, specs, 1, why, sizeof why) == 1)
		add_event(&specs[0], index, !others, level);

	config.tick_clocks = sys(clock_getres, thread_clock(0, CLOCK_USER), NULL) == 0;
	config.quiet_timers = config.tick_clocks && kernel_version() >= ARCH_QUIET_TIMERS_SINCE &&
	                      !config_lacks(FACILITY_QUIET_TIMERS);
	if (config.clock >= 0 && config.tick_clocks && !config.quiet_timers)
		note(NULL, NOTE_NO_SYSTEM_TIME,
		     "System time is not sampled: on Linux %s the timer for it would interrupt system calls.",
		     preamble.system.release);
}

void plan_review(enum log_level level)
{
	for (int i = 0; i < config.event_count; i++) {
		struct sampled_event *event = &config.events[i];
		int error = sources_last_error(i);
		char why[300];

		if (!error)
			continue;
		event->refused = error != EMFILE && error != ENFILE && error != ENOMEM;
		if (config.perf_forbidden) /* an explanation would try the call */
			text_format(why, sizeof why, SANDBOX_FORBIDS_PERF);
		else if (error == ENOMEM)
			text_format(why, sizeof why, "locked memory or address space ran out; see ulimit -l");
		else
			event_explain(&event->attr, error, why, sizeof why);
		if (i == config.clock && config.settings.source == SOURCE_AUTO) {
			note(NULL, NOTE_TIMER,
			     "Samples come from a CPU timer, at no more than the kernel's tick rate, because %s.",
			     why);
		} else {
			note(NULL, NOTE_EVENT_MISSED, "%s was not sampled: %s.", event->name, why);
			log_line(level, "cannot sample %s: %s", event->name, why);
		}
	}
}

void plan_describe_process(int argc, char **argv)
{
	output_program_name(preamble.program, sizeof preamble.program, process.started_as);
	for (int i = 0; i < argc && argv[i] && preamble.arguments_size < sizeof preamble.arguments; i++)
		preamble.arguments_size +=
			1 + text_format(preamble.arguments + preamble.arguments_size,
		                        sizeof preamble.arguments - preamble.arguments_size, "%s", argv[i]);
	sys(uname, &preamble.system);
	preamble.rank = output_find_rank(run_variable);
}
