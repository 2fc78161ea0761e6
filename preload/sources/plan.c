/* Offers each event that was asked for to the sources. */
#include "sources/plan.h"

#include "common/event/perf.h"
#include "sources/registry.h"

#define DEFAULT_EVENT "task-clock"

void plan_events(enum log_level level)
{
	struct event_spec specs[MOST_NAMED_EVENTS + 1];
	char why[384];
	int count = event_names_parse(*settings.events ? settings.events : DEFAULT_EVENT, specs,
	                              MOST_NAMED_EVENTS, why, sizeof why);
	bool only_clocks = true;

	if (count <= 0) {
		if (count < 0)
			log_line(level, "SELFPROF_EVENTS: %s; sampling " DEFAULT_EVENT " instead", why);
		count = event_names_parse(DEFAULT_EVENT, specs, 1, why, sizeof why);
	}
	events.clock = -1;
	for (int i = 0; i < count; i++)
		only_clocks &= specs[i].wall || perf_is_clock(&specs[i].attr);
	for (int i = 0; i < count; i++) {
		bool repeated = false;

		for (int j = 0; j < i; j++)
			repeated |= strcmp(specs[i].name, specs[j].name) == 0;
		if (!repeated)
			sources_take_event(&specs[i], only_clocks, level);
	}
	/* The running part of wall time is a clock's samples. */
	if (events.has_waits && events.clock < 0 &&
	    event_names_parse(DEFAULT_EVENT, specs, 1, why, sizeof why) == 1)
		sources_take_event(&specs[0], only_clocks, level);
	sources_configure();
}
