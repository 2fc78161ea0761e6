/* SELFPROF_COUNTERS: events that are counted across all threads, not sampled. Signals must be blocked. */
#ifndef SELFPROF_SERVICE_COUNTERS_H
#define SELFPROF_SERVICE_COUNTERS_H

#include "base/log.h"
#include "sample/writer.h"

/* Counts the calling thread and all that descend from it. `level` is that of complaints. */
void counters_open(enum log_level level);

void counters_write_first(struct writer *writer);
void counters_read(struct writer *writer, uint64_t now);

/* Just after the program has started or stopped recording, so that what it counted while paused is left out.
 */
void counters_read_at_change(struct writer *writer, uint64_t now);

/* After the host has disabled them along with its own events. */
void counters_enable(void);

/* For a thread with a table of its own, whose copies keep their numbers whatever the host does. */
void counters_remember_descriptors(void);

void counters_after_fork(void);

#endif
