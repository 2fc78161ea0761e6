/* The kinds of event, by what they measure, and the words for units and sources. A view asks a measure what
 * it needs to know, and never which source made the event. */
#ifndef SELFPROF_TOOL_MEASURES_H
#define SELFPROF_TOOL_MEASURES_H

#include <selfprof/dump.h>
#include <stdbool.h>

struct measure {
	const char *name; /* in JSON */
	bool cpu_time;    /* its weights add up to the CPU time that was used */
	bool spans;       /* a sample covers the `weight` before its time, so a range of time cuts it */
	bool waits;       /* it follows threads while they wait: it has states to show, and idle threads */
	bool derived;     /* the command works it out from what was recorded */
	bool of_heap;     /* it counts the bytes of some of the heap's blocks */
};

extern const struct measure elapsed_time, time_behind_holders, heap_allocated, heap_at_peak, heap_live;

/* Equal measures are one pointer. */
const struct measure *measure_of(enum selfprof_dump_source source, enum selfprof_dump_unit unit);

struct vocabulary {
	const char *keyword; /* in JSON and other formats */
	const char *phrase;  /* for people: a unit's is a column's heading, and a source's follows "from" */
};

const struct vocabulary *unit_words(enum selfprof_dump_unit unit);
const struct vocabulary *source_words(enum selfprof_dump_source source);

#endif
