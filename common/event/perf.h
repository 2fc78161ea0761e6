/* The perf_event system calls, as both the profiler and the public API make them.
 * Everything here is safe in a signal handler, leaves errno alone, and returns a negative errno. */
#ifndef SELFPROF_EVENT_PERF_H
#define SELFPROF_EVENT_PERF_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/utsname.h>

/* Returns a descriptor. Where the kernel predates attr->remove_on_exec, clears that bit and retries. */
int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd, bool close_on_exec);

/* Sends overflows to `owner` as `signal`. `owner_type` is F_OWNER_TID or F_OWNER_PID.
 * The signal's handler must already be in place. */
int perf_route(int fd, int signal, int owner_type, pid_t owner);

/* Whether a clock event that reaches its PERF_EVENT_IOC_REFRESH limit can freeze a kernel of this release, as
 * on Linux 6.16 and 6.17. NULL means the running kernel. */
bool perf_clock_limit_freezes(const char *release);

/* Whether a kernel of this release adds an event's pages to a sum for the user, which io_uring holds against
 * ulimit -l. The profiler's clock events then take at most this part of that limit. */
bool perf_shares_locked_memory(const char *release);
#define PERF_LOCKED_SHARE 16

#define KERNEL_NOT_ALLOWED "kernel frames need root, CAP_PERFMON or kernel.perf_event_paranoid of at most 1"

/* It has no perf events, and is known by the date or the name of the kernel that it claims to be. */
bool perf_is_gvisor(const struct utsname *system);

static inline bool perf_is_hardware(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

static inline bool perf_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_TASK_CLOCK || attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

#endif
