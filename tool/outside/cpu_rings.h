/* Inherited perf events on other processes' threads, and their records in order of time. An inherited event
 * can have a ring only if it is bound to a CPU, so each thread has an event for each CPU, and each CPU one
 * ring. */
#ifndef SELFPROF_TOOL_CPU_RINGS_H
#define SELFPROF_TOOL_CPU_RINGS_H

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What every record says of where it is from. */
struct record_source {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t event; /* the id of the one that was opened, whoever inherited it */
	unsigned ring;
};

/* A sample, in place in its ring. */
struct ring_sample {
	uint64_t period;
	const uint64_t *chain,
		*registers; /* the second is NULL unless the thread ran 64-bit code of a user's */
	size_t chain_length;
	const uint8_t *stack; /* from the stack pointer up */
	size_t stack_size;
	bool in_kernel;
};

struct cpu_rings;

/* `attr` says what to sample, and whether to exclude the kernel's call chain; the rest is filled in here. */
struct cpu_rings *cpu_rings_new(struct perf_event_attr attr, GError **error);
void cpu_rings_free(struct cpu_rings *rings);

unsigned cpu_rings_count(const struct cpu_rings *rings);

/* Returns 0 or an errno. The events start at once, or else at the thread's next exec. */
int cpu_rings_watch(struct cpu_rings *rings, pid_t tid, bool at_exec);

void cpu_rings_stop(struct cpu_rings *rings);

struct ring_totals {
	uint64_t run_ns; /* of the events' threads */
	uint64_t lost;   /* from Linux 6.0. A ring tells of a loss only with the next record that fits. */
};

struct ring_totals cpu_rings_totals(const struct cpu_rings *rings);

void cpu_rings_wait(struct cpu_rings *rings, int milliseconds);

typedef void record_taker(const struct perf_event_header *record, const struct record_source *source,
                          void *context);

/* Hands over the records up to a time. */
void cpu_rings_drain(struct cpu_rings *rings, uint64_t until_ns, record_taker *take, void *context);

struct ring_sample ring_sample_of(const struct cpu_rings *rings, const struct perf_event_header *record);

#endif
