/* The kernel's ring buffers, into which events write samples and task records.
 *
 * An event has a ring only if its options ask for one. A ring is a buffer for each thread or CPU, read as
 * one, and lasts until the last event that shares it is closed. It must not be read while such an event is
 * opened or closed, and a forked child has none. Errors are as in <selfprof/event.h>.
 */
#ifndef SELFPROF_RING_H
#define SELFPROF_RING_H

#include <linux/perf_event.h>
#include <selfprof/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A record, with its usual fields picked out; those that it lacks are zero. It lasts until the visitor
 * returns. The struct may grow at its end. */
struct selfprof_ring_record {
	const struct perf_event_header *header; /* all of it, in one piece even if it wrapped */
	struct selfprof_event *event;           /* the writer, or NULL if that has been closed */
	uint32_t type;                          /* PERF_RECORD_SAMPLE, _LOST, _FORK, _EXIT, _COMM, ... */
	int cpu;                                /* -1 if not known */
	pid_t pid, tid;                         /* for FORK and EXIT, of the task that began or ended */
	pid_t ppid, ptid;                       /* FORK and EXIT */
	uint64_t time;                          /* CLOCK_MONOTONIC nanoseconds */
	uint64_t ip;                            /* SAMPLE, with PERF_SAMPLE_IP */
	uint64_t address;                       /* SAMPLE, with PERF_SAMPLE_ADDR */
	uint64_t period;                        /* SAMPLE: the record's own, or else the one now in force */
	const uint64_t *callchain; /* SAMPLE, with PERF_SAMPLE_CALLCHAIN; has PERF_CONTEXT_* marks */
	size_t callchain_length;
	const void *raw; /* SAMPLE, with PERF_SAMPLE_RAW */
	size_t raw_size;
	uint64_t lost;    /* LOST: how many records found no room just before this one */
	const char *comm; /* COMM: the task's new name */
};

/* Returns 0 to go on. Anything else ends the read after this record. */
typedef int selfprof_ring_visitor(const struct selfprof_ring_record *record, void *context);

#pragma GCC visibility push(default)

/* NULL if the event has no ring. Signal-safe. */
struct selfprof_ring *selfprof_event_ring(const struct selfprof_event *event);

/* Visits the records written since the last read, and returns how many, or the visitor's result if that
 * was negative. Signal-safe; -EBUSY if a read of this ring is under way.
 *
 * A forward ring gives the oldest first, and keeps what is not visited. An overwrite ring is paused for the
 * read, gives the newest first, and drops what is not visited. */
int selfprof_ring_read(struct selfprof_ring *ring, selfprof_ring_visitor *visit, void *context);

/* How many records have been lost to a full or paused ring; those overwritten are not counted. Before
 * Linux 6.0, only the losses that LOST records have reported so far. Signal-safe. */
uint64_t selfprof_ring_lost(const struct selfprof_ring *ring);

/* Returns 1 if there are records to read, or else sleeps until opts.wakeup_bytes are written or the time
 * is up, and looks again. -1 is no time limit. Returns 0 if there are none yet, -ESRCH if there will be none
 * since all the monitored threads have ended, or -EINTR. */
int selfprof_ring_wait(struct selfprof_ring *ring, int milliseconds);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
