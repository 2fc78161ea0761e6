/* What each dump begins with, so that it can be read alone: the process, its events and counters, and
 * notes on what limits the profile. Signals must be blocked. */
#ifndef SELFPROF_CAPTURE_PREAMBLE_H
#define SELFPROF_CAPTURE_PREAMBLE_H

#include <sys/utsname.h>

#include "common/dump/writer.h"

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
	uint64_t start_cost_ns, children_before_ns; /* see SELFPROF_RECORD_PROCESS */

	int counter_count;
} preamble;

extern struct counter_description counter_descriptions[SELFPROF_DUMP_MAX_COUNTERS];

void preamble_write(struct writer *writer);

/* Only the first note with each format is kept. With no writer, it goes out with the next preamble. */
__attribute__((format(printf, 2, 3))) void note(struct writer *writer, const char *format, ...);

#endif
