/* What the public event functions share. */
#ifndef SELFPROF_API_EVENT_INTERNAL_H
#define SELFPROF_API_EVENT_INTERNAL_H

#include <selfprof/ring.h>
#include <stdatomic.h>

#include "common/event/cores.h"
#include "common/event/spelling.h"

/* PERF_FORMAT_LOST, which is newer than the oldest headers that we build with. */
#define FORMAT_LOST (1U << 4)

/* What read() gives, with our read_format. */
struct reading {
	uint64_t value, enabled, running, lost;
};

struct target {
	pid_t tid;    /* -1 for a whole CPU */
	int cpu;      /* -1 for any */
	bool may_end; /* the caller did not name this thread, so it is no error if it has ended */
};

/* The targets of one thread are neighbours. */
struct targets {
	struct target *items;
	size_t count;
	bool some_cpus; /* there are online CPUs on which the threads go unwatched */
};

#define ANY_KIND (-1)

/* One of the kernel's events. */
struct slot {
	struct target target;
	int fd;
	int kind; /* of core that it counts on, or ANY_KIND */
	bool ring_keeps_fd;
	_Atomic uint64_t period;
	struct reading zero; /* at the last reset */
};

struct selfprof_event {
	char name[EVENT_NAME_MAX];
	struct perf_event_attr attr;
	pid_t opener;
	int signal;
	bool follows; /* a member of another event's group */
	bool some_cpus;
	bool any_core;
	struct core_kinds kinds; /* none unless it has a slot for each */
	struct selfprof_ring *ring;
	size_t slot_count;
	struct slot slots[];
};

/* error.c */

/* Notes a constant explanation. Signal-safe. */
void api_note(const char *cause);

static inline int api_fail(int error, const char *cause)
{
	api_note(cause);
	return -error;
}

/* The thread's buffer for an explanation, which selfprof_event_error then gives. Use it only to fail. */
struct why api_why(void);

/* request.c */

/* Checks the caller's options, and copies them at our size. */
int request_options(const struct selfprof_event_opts *given, struct selfprof_event_opts *opts);
int request_copy_attr(const struct perf_event_attr *given, struct perf_event_attr *attr);
bool request_needs_ring(const struct event_spec *spec, const struct selfprof_event_opts *opts);
/* Adds the options to spec->attr. */
void request_complete(struct event_spec *spec, const struct selfprof_event_opts *opts, bool first);
uint64_t request_period_in_force(const struct perf_event_attr *attr, uint64_t period);

/* targets.c */

/* `each_cpu` asks for one target on every CPU even where the options name none. Free `items` afterwards. */
int targets_find(const struct selfprof_event_opts *opts, bool each_cpu, struct targets *targets);

/* open.c */

/* Fills `events` with one for each spec: all or none. */
int events_open(struct event_spec *specs, int count, const struct selfprof_event_opts *opts,
                struct selfprof_event **events);
/* As event_names_parse, explaining through api_why. */
int events_parse(const char *names, struct event_spec *specs, int capacity);

/* control.c */

int slot_read(const struct slot *slot, struct reading *reading);
/* value * enabled / running, without overflow. */
uint64_t count_scale(uint64_t value, uint64_t enabled, uint64_t running);

/* limit.c: overflow limits that the library counts, where the kernel's are not safe. All signal-safe. */

bool limit_is_ours(const struct perf_event_attr *attr);
int limit_add(int fd, int signal, int overflows);
/* The event is being enabled, or closed. */
void limit_resume(int fd);
void limit_forget(int fd);
/* Tests name a kernel release to behave as on, or NULL for the real one. */
void limit_assume_release(const char *release);

/* ring_map.c */

/* Sends the event's records to `*ring`, which is made if NULL. ring_leave undoes even a part of it. */
int ring_join(struct selfprof_ring **ring, struct selfprof_event *event, size_t size);
void ring_leave(struct selfprof_event *event);

#endif
