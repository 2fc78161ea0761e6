/* Opens and closes events. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/event/ring_internal.h"
#include "common/base/sys.h"
#include "common/event/perf.h"

/* Members are opened on a subset of their leader's targets, in the same order. */
static int leader_fd(const struct selfprof_event *leader, struct target target, int kind, size_t *from)
{
	for (size_t i = *from; i < leader->slot_count; i++) {
		const struct slot *slot = &leader->slots[i];

		if (slot->target.tid == target.tid && slot->target.cpu == target.cpu && slot->kind == kind) {
			*from = i;
			return slot->fd;
		}
	}
	return -ESRCH;
}

static int open_target(struct selfprof_event *event, struct target target, int kind, int group_fd,
                       bool close_on_exec)
{
	struct perf_event_attr *attr = &event->attr, asked = *attr;

	if (event->any_core && kind != ANY_KIND)
		cores_encode(&event->kinds.items[kind], &asked);
	/* Closing is not enough: a forked child's copy would keep the event alive, and its signal would end
	 * the new image. An inherited event is meant to last through its children's execs. */
	if (close_on_exec && event->signal && !attr->enable_on_exec && !attr->inherit && target.tid > 0 &&
	    sys(tgkill, event->opener, target.tid, 0) == 0)
		asked.remove_on_exec = 1;

	struct perf_event_attr tried = asked;
	int fd = perf_open(&tried, target.tid, target.cpu, group_fd, close_on_exec);

	if (fd == -EINVAL && (attr->read_format & FORMAT_LOST) && event->slot_count == 0) {
		attr->read_format = asked.read_format &= ~(uint64_t)FORMAT_LOST;
		fd = perf_open(&asked, target.tid, target.cpu, group_fd, close_on_exec);
	}
	return fd;
}

static int refuse_open(const struct selfprof_event *event, struct target target, int error)
{
	struct why why = api_why();
	size_t used = text_format(why.text, why.size, "cannot open %s: ", event->name);

	event_explain_on(&event->attr, target.tid, target.cpu, error, why.text + used, why.size - used);
	return -error;
}

static int open_slots(struct selfprof_event *event, const struct targets *targets,
                      const struct selfprof_event *leader, bool close_on_exec)
{
	size_t from = 0;

	for (size_t i = 0; i < targets->count; i++) {
		struct target target = targets->items[i];
		/* A CPU is of one kind, and a thread may run on any. */
		bool each_kind = event->kinds.count && target.cpu < 0;
		int first = each_kind ? 0 : cores_kind_of(&event->kinds, target.cpu);

		for (int kind = first; kind < (each_kind ? event->kinds.count : first + 1); kind++) {
			int fd = leader ? leader_fd(leader, target, kind, &from) : -1;

			if (fd != -ESRCH)
				fd = open_target(event, target, kind, fd, close_on_exec);
			if (fd == -ESRCH && target.may_end)
				continue;
			if (fd < 0)
				return refuse_open(event, target, -fd);

			struct slot *slot = &event->slots[event->slot_count++];

			slot->target = target;
			slot->kind = kind;
			slot->fd = fd;
			slot->period = request_period_in_force(&event->attr, event->attr.sample_period);
		}
	}
	return event->slot_count ? 0 : refuse_open(event, (struct target){0, -1, false}, ESRCH);
}

/* Sets `*opened` even if it fails, for the caller to close. */
static int open_one(const struct event_spec *spec, const struct selfprof_event_opts *opts,
                    const struct targets *targets, const struct selfprof_event *leader,
                    const struct core_kinds *kinds, struct selfprof_event **opened)
{
	if (spec->wall)
		return api_fail(EINVAL, "wall is a mode of the profiler, not a kernel event; try task-clock");
	if (opts->signal && !spec->attr.sample_period)
		return api_fail(EINVAL, "an event with no period never overflows; set opts.period");

	size_t most_slots = targets->count * (kinds->count ? kinds->count : 1);
	struct selfprof_event *event = *opened =
		calloc(1, sizeof(*event) + most_slots * sizeof(event->slots[0]));

	if (!event)
		return api_fail(ENOMEM, "out of memory");
	memcpy(event->name, spec->name, sizeof(event->name));
	event->attr = spec->attr;
	event->any_core = spec->any_core;
	event->kinds = *kinds;
	/* A member is held back by its leader, so that one call starts them together. */
	event->attr.disabled = !leader;
	event->attr.enable_on_exec &= !leader;
	event->follows = leader != NULL;
	event->opener = sys_getpid();
	event->signal = opts->signal;
	event->some_cpus = targets->some_cpus;
	return open_slots(event, targets, leader, !(opts->flags & SELFPROF_EVENT_KEEP_ON_EXEC));
}

static int route_slots(const struct selfprof_event *event, int owner)
{
	int result = 0;

	for (const struct slot *slot = event->slots; result == 0 && slot < event->slots + event->slot_count;
	     slot++) {
		if (owner == SELFPROF_OWNER_PROCESS)
			result = perf_route(slot->fd, event->signal, F_OWNER_PID, event->opener);
		else
			result = perf_route(slot->fd, event->signal, F_OWNER_TID,
			                    slot->target.tid > 0 ? slot->target.tid : sys_gettid());
		if (result == -ESRCH && slot->target.may_end)
			result = 0;
	}
	return result ? api_fail(-result, "cannot send overflows to that signal; has the thread ended?") : 0;
}

static int route(struct selfprof_event **events, int count, const struct selfprof_event_opts *opts)
{
	struct sigaction action = {.sa_sigaction = opts->handler, .sa_flags = SA_SIGINFO | SA_RESTART},
			 before;
	int result = 0;

	if (opts->handler && sigaction(opts->signal, &action, &before) != 0)
		return api_fail(EINVAL, "opts.signal is reserved by the C library; try SIGIO or SIGRTMIN");
	for (int i = 0; result == 0 && i < count; i++)
		result = route_slots(events[i], opts->owner);
	if (result < 0 && opts->handler)
		sigaction(opts->signal, &before, NULL);
	return result;
}

int events_open(struct event_spec *specs, int count, const struct selfprof_event_opts *opts,
                struct selfprof_event **events)
{
	/* Forward, then overwrite. */
	struct selfprof_ring *rings[2] = {opts->ring, opts->ring};
	const struct selfprof_event *leader = NULL;
	struct targets targets;
	bool each_cpu = false;

	/* The kernel maps an inherited event's ring only if it is tied to a CPU. */
	for (int i = 0; i < count; i++) {
		each_cpu |= request_needs_ring(&specs[i], opts) &&
		            (specs[i].attr.inherit || (opts->flags & SELFPROF_EVENT_INHERIT));
		events[i] = NULL;
	}

	int result = targets_find(opts, each_cpu, &targets);

	for (int i = 0; result == 0 && i < count; i++) {
		bool needs_ring = request_needs_ring(&specs[i], opts);
		struct core_kinds kinds = {0};

		if (i == 0 || opts->group || !specs[i].group || specs[i].group != specs[i - 1].group)
			leader = opts->group;
		else if (!leader)
			leader = events[i - 1];
		if (!leader && cores_are_wanted(specs, count, i))
			cores_find(&kinds);
		request_complete(&specs[i], opts, i == 0);
		result = open_one(&specs[i], opts, &targets, leader, leader ? &leader->kinds : &kinds,
		                  &events[i]);
		if (result == 0 && needs_ring)
			result = ring_join(&rings[specs[i].attr.write_backward], events[i], opts->ring_size);
	}
	free(targets.items);
	if (result == 0 && opts->signal)
		result = route(events, count, opts);
	for (int i = count; result < 0 && i-- > 0;) {
		selfprof_event_close(events[i]);
		events[i] = NULL;
	}
	return result;
}

int events_parse(const char *names, struct event_spec *specs, int capacity)
{
	char cause[512];
	int count = event_names_parse(names ? names : "", specs, capacity, cause, sizeof(cause));

	if (count >= 0)
		return count;
	if (count == -E2BIG && capacity == 1)
		return api_fail(EINVAL,
		                "more than one event is named; open them with selfprof_event_list_open");

	struct why why = api_why();

	return refuse(why, -count, "%s", cause);
}

static struct selfprof_event *open_spec(int result, struct event_spec *spec,
                                        const struct selfprof_event_opts *given)
{
	struct selfprof_event_opts opts;
	struct selfprof_event *event = NULL;

	if (result >= 0)
		result = request_options(given, &opts);
	if (result >= 0)
		result = events_open(spec, 1, &opts, &event);
	if (result < 0)
		errno = -result;
	return event;
}

struct selfprof_event *selfprof_event_open(const char *name, const struct selfprof_event_opts *opts)
{
	struct event_spec spec;

	return open_spec(events_parse(name, &spec, 1), &spec, opts);
}

struct selfprof_event *selfprof_event_open_attr(const struct perf_event_attr *attr,
                                                const struct selfprof_event_opts *opts)
{
	struct event_spec spec = {0};
	int result = request_copy_attr(attr, &spec.attr);

	text_format(spec.name, sizeof(spec.name), "type=%u,config=0x%lx", spec.attr.type,
	            (unsigned long)spec.attr.config);
	return open_spec(result, &spec, opts);
}

void selfprof_event_close(struct selfprof_event *event)
{
	if (!event)
		return;
	/* A forked child's descriptors, or a shared ring, can keep the kernel's event alive. For the same
	 * reason, a child must not stop it. */
	if (event->opener == sys_getpid())
		selfprof_event_disable(event);
	ring_leave(event);
	for (const struct slot *slot = event->slots; slot < event->slots + event->slot_count; slot++) {
		limit_forget(slot->fd);
		if (!slot->ring_keeps_fd)
			sys(close, slot->fd);
	}
	free(event);
}
