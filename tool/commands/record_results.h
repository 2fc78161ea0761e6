/* What `selfprof record` does once the command has ended. */
#ifndef SELFPROF_TOOL_RECORD_RESULTS_H
#define SELFPROF_TOOL_RECORD_RESULTS_H

#include "commands/child.h"
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct results {
	const char *folder;  /* as it is shown to the user */
	GPtrArray *paths;    /* this run's dumps, then NULL */
	const char *last;    /* among those, the latest of the command's own process; or NULL */
	size_t count;        /* of those */
	size_t live, others; /* how many are still being written; how many more the folder has */
};

/* Picks the dumps of the run that `pid` began at `start_realtime_ns`. */
void results_find(struct results *results, const char *folder, pid_t pid, uint64_t start_realtime_ns);
void results_clear(struct results *results);

/* Writes what wait4 said of the command into its last dump. */
void results_tell_ending(const struct results *results, const struct child *child);

/* Seals the dumps, prints the report to standard output if `report`, and writes into the folder the
 * page if `page`, and each of `formats`, a list with commas. What fails is a warning. */
void results_present(const struct results *results, bool report, bool page, bool no_source,
                     const char *formats);

#endif
