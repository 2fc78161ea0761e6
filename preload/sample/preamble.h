/* What each dump begins with, so that it can be read alone: the process, its events and counters, and
 * notes on what limits the profile. Signals must be blocked. */
#ifndef SELFPROF_SAMPLE_PREAMBLE_H
#define SELFPROF_SAMPLE_PREAMBLE_H

#include <sys/utsname.h>

#include "sample/writer.h"

struct counter_description {
	char name[128];
	uint8_t unit, flags;
};

extern struct preamble {
	char program[64];
	char arguments[2048];
	size_t arguments_size;
	uint64_t rank; /* + 1, or 0 */
	struct utsname system;

	int counter_count;
} preamble;

extern struct counter_description counter_descriptions[SELFPROF_DUMP_MAX_COUNTERS];

void preamble_write(struct writer *writer);

enum note {
	NOTE_TIMER,
	NOTE_SOME_TIMERS,
	NOTE_EVENT_MISSED,
	NOTE_NO_SYSTEM_TIME,
	NOTE_NO_TIMER,
	NOTE_THREAD_MISSED,
	NOTE_SLOWED,
	NOTE_SAMPLE_LIMIT,
	NOTE_NO_LIBUNWIND,
	NOTE_WALL_REFUSED,
	NOTE_COUNTERS,
	NOTE_KINDS,
};

/* Only the first note of each kind is kept. With no writer, it goes out with the next preamble. */
__attribute__((format(printf, 3, 4))) void note(struct writer *writer, enum note kind, const char *format,
                                                ...);

#endif
