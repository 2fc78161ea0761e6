/* Facts about this process that a signal handler may need and cannot ask libc for. */
#ifndef SELFPROF_BASE_PROCESS_H
#define SELFPROF_BASE_PROCESS_H

#include <stdbool.h>
#include <time.h>

#include "common/base/sys.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

extern struct process {
	pid_t pid; /* 0 until process_init */
	size_t page_size;
	uintptr_t vdso, loader; /* their addresses */
	uintptr_t program_headers, entry;
	char started_as[512]; /* the path given to exec; a copy, since hosts write their titles over the
	                         original */
	int (*clock_gettime)(clockid_t, struct timespec *);
} process;

/* Not for a signal handler. The rest is. */
void process_init(void);

/* The vDSO's clock reads the time-stamp counter, which a host can forbid itself by prctl. From either of
 * these on, the kernel is asked instead: at once, or if the calling thread has done so already. */
static inline void process_avoid_vdso_clock(void)
{
	store_relaxed(process.clock_gettime, NULL);
}

void process_check_clock(void);

/* False in the child of vfork or of a bare clone, which sees its parent's state and must leave it be. */
static inline bool process_is_ours(void)
{
	return sys_getpid() == process.pid;
}

/* In nanoseconds; 0 if the clock cannot be read. */
static inline uint64_t clock_read(clockid_t clock)
{
	int (*by_vdso)(clockid_t, struct timespec *) = load_relaxed(process.clock_gettime);
	struct timespec time = {0};

	if (by_vdso)
		by_vdso(clock, &time);
	else
		sys(clock_gettime, clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* The kernel's three CPU clocks of a thread. The first two advance a tick at a time. */
enum thread_clock { CLOCK_USER_AND_SYSTEM, CLOCK_USER, CLOCK_EXACT };

/* Thread 0 is the caller. */
static inline clockid_t thread_clock(pid_t tid, enum thread_clock which)
{
	return (clockid_t)(~(unsigned)tid << 3 | 4 | which);
}

static inline struct timespec to_timespec(uint64_t nanoseconds)
{
	return (struct timespec){.tv_sec = nanoseconds / SECOND, .tv_nsec = nanoseconds % SECOND};
}

/* Sleeps rather than yields, so that a thread of lower priority gets to run. */
static inline void pause_briefly(void)
{
	struct timespec time = to_timespec(20 * MICROSECOND);

	sys(nanosleep, &time);
}

#endif
