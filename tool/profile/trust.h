/* How far a profile can be believed: the figures and sentences that open the report and the page.
 * They describe the recording as a whole, whatever the filters keep. */
#ifndef SELFPROF_TOOL_TRUST_H
#define SELFPROF_TOOL_TRUST_H

#include "profile/profile.h"

struct trust {
	struct event_totals
		totals; /* of the event; for wall time, with its clock's; for a derived one, its origin's */
	uint64_t used_cpu_ns;
	uint64_t sampled_cpu_ns; /* 0 unless the event is a clock or wall time */
	double rate_hz;          /* samples for each second of user time; 0 where that has no meaning */
	double asked_hz;
	double whole_share; /* of weight, from 0 to 1; 1 where there is none */
	uint64_t lost;
	uint64_t cost_ns; /* the handler's and the profiler's own thread's */
	uint32_t abrupt_processes, running_processes;
};

struct trust trust_figures(const struct profile *profile, uint32_t event);

/* Of the event before any filter: for wall time with its clock's, and for a derived one its own. */
uint64_t unfiltered_weight(const struct profile *profile, uint32_t event);

struct trust_line {
	const char *topic; /* one word: "CPU", "Rate", "Stacks", "Lost", "Cost", "Note", ... */
	char *text;
	bool warning; /* something that should change how the profile is read */
};

/* An array of struct trust_line, which frees their text. */
GArray *trust_lines(const struct profile *profile, uint32_t event);

/* Why recording stopped, as the clause after "because"; "" for SELFPROF_STOP_NONE. */
const char *stop_reason(enum selfprof_dump_stop stop);

#endif
