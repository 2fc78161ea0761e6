/* The tables of measures, units and sources. */
#include "profile/measures.h"

static const struct measure cpu_time = {"cpu", .cpu_time = true};
static const struct measure wall_time = {"wall", .spans = true, .waits = true};
static const struct measure occurrences = {"count", .cpu_time = false};
const struct measure heap_allocated = {"heap", .of_heap = true};
const struct measure heap_at_peak = {"heap-peak", .derived = true, .of_heap = true};
const struct measure heap_live = {"heap-live", .derived = true, .of_heap = true};
const struct measure elapsed_time = {"elapsed", .spans = true, .derived = true};
const struct measure time_behind_holders = {"lock-holder", .derived = true};

const struct measure *measure_of(enum selfprof_dump_source source, enum selfprof_dump_unit unit)
{
	if (source == SELFPROF_SOURCE_WALL)
		return &wall_time;
	if (source == SELFPROF_SOURCE_HEAP)
		return &heap_allocated;
	return unit == SELFPROF_UNIT_NANOSECONDS ? &cpu_time : &occurrences;
}

const struct vocabulary *unit_words(enum selfprof_dump_unit unit)
{
	static const struct vocabulary units[] = {
		[SELFPROF_UNIT_COUNT] = {"count", "Count"},
		[SELFPROF_UNIT_NANOSECONDS] = {"nanoseconds", "Time"},
		[SELFPROF_UNIT_BYTES] = {"bytes", "Bytes"},
	};

	return &units[unit];
}

const struct vocabulary *source_words(enum selfprof_dump_source source)
{
	static const struct vocabulary sources[] = {
		[SELFPROF_SOURCE_PERF] = {"perf", "perf events"},
		[SELFPROF_SOURCE_TIMER] = {"timer", "CPU timers"},
		[SELFPROF_SOURCE_WALL] = {"wall", "looks at waiting threads"},
		[SELFPROF_SOURCE_HEAP] = {"heap", "the allocator"},
	};

	return &sources[source];
}
