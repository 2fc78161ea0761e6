/* Perf events for a program that monitors itself: count them, or take a signal when they overflow.
 *
 *   SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1000000, .signal = SIGIO, .handler = on_overflow);
 *   struct selfprof_event *event = selfprof_event_open("task-clock", &opts);
 *   selfprof_event_refresh(event, 3);
 *
 * A function that fails returns a negative errno, or NULL with errno set, and selfprof_event_error() has
 * the cause in words. One that is marked signal-safe leaves errno alone, and may be called from a handler
 * or from several threads at once. Nothing may use an event while it is being closed.
 */
#ifndef SELFPROF_EVENT_H
#define SELFPROF_EVENT_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perf_event_attr;
struct selfprof_event;
struct selfprof_event_list;
struct selfprof_ring;

/* Declares `struct type name`, with its size set and every field not named zero. C++ wants the fields in
 * the order of their declaration. */
/* clang-format off */
#define SELFPROF_OPTS(type, name, ...)                                             \
	_Pragma("GCC diagnostic push")                                             \
	_Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")         \
	__extension__ struct type name = {.sz = sizeof(struct type), __VA_ARGS__}; \
	_Pragma("GCC diagnostic pop")                                              \
	struct selfprof_takes_the_semicolon
/* clang-format on */

#ifdef SA_SIGINFO
typedef void selfprof_handler(int signal, siginfo_t *info, void *context);
#else /* strict ISO C hides siginfo_t */
typedef void selfprof_handler(int signal, void *info, void *context);
#endif

enum selfprof_owner {
	SELFPROF_OWNER_THREAD,  /* the monitored thread; for a whole CPU, the thread that opens the event */
	SELFPROF_OWNER_PROCESS, /* any thread of the process that opens the event */
};

enum selfprof_event_flag {
	SELFPROF_EVENT_KEEP_ON_EXEC = 1 << 0,   /* the descriptors are not close-on-exec */
	SELFPROF_EVENT_ENABLE_ON_EXEC = 1 << 1, /* starts when the monitored thread execs */
	SELFPROF_EVENT_INHERIT = 1 << 2,      /* covers threads and children started later; allows no limit */
	SELFPROF_EVENT_WHOLE_CPU = 1 << 3,    /* every task on `cpus`, or on all CPUs; needs privilege */
	SELFPROF_EVENT_RING = 1 << 4,         /* samples go to a ring, to be read oldest first */
	SELFPROF_EVENT_OVERWRITE = 1 << 5,    /* to a ring that keeps the newest, and gives them first */
	SELFPROF_EVENT_TASK_RECORDS = 1 << 6, /* the ring also gets FORK, EXIT and COMM records */
};

/* Zero means the default, in every field. The struct may grow at its end: a caller's shorter one gets
 * the defaults, and a longer one is accepted if the part that this library does not know is zero. */
struct selfprof_event_opts {
	size_t sz;
	/* Events to an overflow; nanoseconds for a clock. A period= term in the name comes first. With
	 * neither, an event that has a signal or a ring takes a period that suits it, and any other counts.
	 */
	uint64_t period;
	int signal; /* sent on overflow, with si_fd, and POLL_IN or POLL_HUP in si_code; none by default */
	int owner;  /* who gets it: enum selfprof_owner */
	/* Installed for `signal` with SA_SIGINFO and SA_RESTART before any can arrive, and left after close.
	 */
	selfprof_handler *handler;
	uint64_t flags;     /* enum selfprof_event_flag */
	uint64_t frequency; /* overflows a second, in place of `period` */

	/* What is monitored: these threads, and every thread that these processes have now. The default is
	 * the calling thread, and an id of 0 is the caller's own. */
	const pid_t *threads;
	size_t thread_count;
	const pid_t *processes;
	size_t process_count;
	/* Only while on these CPUs, each of which can then be controlled alone. The default is anywhere. */
	const int *cpus;
	size_t cpu_count;
	/* Joins this leader's group: the event monitors what the leader does, and runs whenever it does. */
	struct selfprof_event *group;

	/* Any of the rest gives the event a ring; see <selfprof/ring.h>. */
	struct selfprof_ring *ring; /* shares this one */
	size_t ring_size;           /* bytes for each thread or CPU, rounded up to a power of two; 64 KiB */
	uint64_t sample_type;       /* PERF_SAMPLE_* bits, besides IDENTIFIER, TID and TIME; PERF_SAMPLE_IP */
	size_t wakeup_bytes;        /* how much wakes selfprof_ring_wait; half the ring */
};

struct selfprof_count {
	uint64_t value;        /* as counted */
	uint64_t scaled;       /* estimated for all the time enabled, if the counter had to take turns */
	uint64_t time_enabled; /* nanoseconds, summed over threads */
	uint64_t time_running; /* the part of that in which it counted; if zero, there is no estimate */
};

/* For the `cpu` of the *_cpu functions, which otherwise take a number from opts.cpus, or give -ENODEV. */
#define SELFPROF_ALL_CPUS (-1)

#pragma GCC visibility push(default)

/* Why the calling thread's last failed call failed, with the cure. Good until its next failure. Signal-safe.
 */
const char *selfprof_event_error(void);

/* Opens one event, disabled. `name` is in perf's spelling, as `selfprof list` shows. `opts` may be NULL.
 * A failure leaves nothing open, mapped or installed. */
struct selfprof_event *selfprof_event_open(const char *name, const struct selfprof_event_opts *opts);

/* The same, from a copy of `attr`, to which the options are added. attr->size must be set. Its read_format
 * is replaced, its clock is CLOCK_MONOTONIC unless it names another, and it gets a ring if it asks for
 * samples or records. */
struct selfprof_event *selfprof_event_open_attr(const struct perf_event_attr *attr,
                                                const struct selfprof_event_opts *opts);

/* Stops and frees the event, which may be NULL. In a forked child, frees the child's copy alone. */
void selfprof_event_close(struct selfprof_event *event);

/* Everything from here to the lists is signal-safe. */

const char *selfprof_event_name(const struct selfprof_event *event);
/* As it was given to the kernel. */
const struct perf_event_attr *selfprof_event_attr(const struct selfprof_event *event);

int selfprof_event_enable(struct selfprof_event *event);
int selfprof_event_disable(struct selfprof_event *event);
/* Sets the count and its times to zero. */
int selfprof_event_reset(struct selfprof_event *event);

/* Enables the event for `overflows` more overflows, on each thread and CPU. The last one has POLL_HUP for
 * its si_code, and disables the event there.
 *
 * On Linux 6.16 and 6.17 the kernel's own limit on a clock event can freeze the machine. There the library
 * counts, in a wrapper that this call puts round the signal's handler; with no handler, -EOPNOTSUPP. */
int selfprof_event_refresh(struct selfprof_event *event, int overflows);

/* From 1 to INT64_MAX. -EINVAL for an event that only counts, or whose period the kernel adjusts to a
 * frequency. */
int selfprof_event_set_period(struct selfprof_event *event, uint64_t period);
/* The period in force, which for a clock is at least 10000. 0 if it has no fixed one, or its CPUs differ. */
uint64_t selfprof_event_period(const struct selfprof_event *event);

/* The sum over threads and CPUs. */
int selfprof_event_read(const struct selfprof_event *event, struct selfprof_count *count);

int selfprof_event_enable_cpu(struct selfprof_event *event, int cpu);
int selfprof_event_disable_cpu(struct selfprof_event *event, int cpu);
int selfprof_event_reset_cpu(struct selfprof_event *event, int cpu);
int selfprof_event_refresh_cpu(struct selfprof_event *event, int cpu, int overflows);
int selfprof_event_set_period_cpu(struct selfprof_event *event, int cpu, uint64_t period);
uint64_t selfprof_event_period_cpu(const struct selfprof_event *event, int cpu);
int selfprof_event_read_cpu(const struct selfprof_event *event, int cpu, struct selfprof_count *count);

/* An event has a descriptor for each thread and CPU. Given si_fd, this tells whether the event fired. */
bool selfprof_event_has_fd(const struct selfprof_event *event, int fd);
/* And where: `tid` is -1 for a whole CPU, `cpu` is -1 for any, and either may be NULL. Else -EBADF. */
int selfprof_event_locate_fd(const struct selfprof_event *event, int fd, pid_t *tid, int *cpu);
/* Refreshes only the thread and CPU that fired. */
int selfprof_event_refresh_fd(struct selfprof_event *event, int fd, int overflows);
size_t selfprof_event_fd_count(const struct selfprof_event *event);
/* The descriptor stays the event's. -ERANGE past the last. */
int selfprof_event_fd(const struct selfprof_event *event, size_t index);

/* Opens up to 64 events, such as "task-clock,{cycles,instructions}:u", with the same options: all or none.
 * Events in braces form a group. Those with rings of one kind share one, and task records come once. */
struct selfprof_event_list *selfprof_event_list_open(const char *names,
                                                     const struct selfprof_event_opts *opts);
/* Closes its events too, which must not be closed singly. `list` may be NULL. */
void selfprof_event_list_close(struct selfprof_event_list *list);

/* The rest is signal-safe. */

size_t selfprof_event_list_count(const struct selfprof_event_list *list);
/* In the order named; NULL past the last. */
struct selfprof_event *selfprof_event_list_at(const struct selfprof_event_list *list, size_t index);
/* The event that fired, given si_fd, or NULL. */
struct selfprof_event *selfprof_event_list_find_fd(const struct selfprof_event_list *list, int fd);

/* A group's events start and stop at one instant. */
int selfprof_event_list_enable(struct selfprof_event_list *list);
int selfprof_event_list_disable(struct selfprof_event_list *list);
int selfprof_event_list_reset(struct selfprof_event_list *list);
int selfprof_event_list_refresh(struct selfprof_event_list *list, int overflows);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
