/* The events that are sampled, as the dump describes them. An event's place here is its index there. */
#ifndef SELFPROF_CAPTURE_EVENTS_H
#define SELFPROF_CAPTURE_EVENTS_H

#include <selfprof/dump.h>

#include "common/base/process.h"
#include "common/base/text.h"
#include "common/settings/settings.h"

/* As many as may be named, the clock that `wall` brings along, and the heap's. */
#define MOST_NAMED_EVENTS 8
#define MOST_EVENTS (MOST_NAMED_EVENTS + 2)
#define SHORTEST_CLOCK_PERIOD (SECOND / HIGHEST_FREQUENCY)

struct sampled_event {
	uint64_t period;   /* may change at any time */
	bool by_frequency; /* then `period` is a frequency, and the kernel chooses the period */
	enum selfprof_dump_unit unit;
	enum selfprof_dump_source source;
	unsigned flags; /* enum selfprof_dump_event_flag */
	char name[128];
};

extern struct event_table {
	int count;
	int clock;           /* the event that stands for CPU time, and gets the tick's samples too; or -1 */
	bool user_time_only; /* the clock was given with :u */
	bool fire_in_kernel; /* some do, and so interrupt system calls */
	bool has_waits;
	unsigned restaters;        /* sources that tell each new dump of what is in progress */
	uint64_t chosen_frequency; /* by the program, which may not have started the profiler yet */
	struct sampled_event all[MOST_EVENTS];
} events;

/* Returns its index. */
static inline int events_add(const char *name, enum selfprof_dump_unit unit, enum selfprof_dump_source source,
                             uint64_t period)
{
	struct sampled_event *event = &events.all[events.count];

	*event = (struct sampled_event){.period = period, .unit = unit, .source = source};
	text_format(event->name, sizeof event->name, "%s", name);
	return events.count++;
}

#endif
