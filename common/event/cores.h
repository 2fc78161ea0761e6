/* A machine with big and little cores has a PMU for each kind, and one of the kernel's events counts on one
 * kind alone. So a name such as `cycles` stands for several events there. Not for a signal handler. */
#ifndef SELFPROF_EVENT_CORES_H
#define SELFPROF_EVENT_CORES_H

#include "common/event/names.h"

#define MOST_CORE_KINDS 6

struct core_kind {
	char pmu[48];
	uint32_t type;
};

struct core_kinds {
	int count; /* 0 where all cores are alike */
	struct core_kind items[MOST_CORE_KINDS];
};

void cores_find(struct core_kinds *kinds);

/* The index of a CPU's kind, or -1. */
int cores_kind_of(const struct core_kinds *kinds, int cpu);

/* Turns the attr of a spec that is for `any_core` into the same event on one kind. */
void cores_encode(const struct core_kind *kind, struct perf_event_attr *attr);

/* Whether `specs[index]` is opened once for each kind, if there are several. A group cannot span PMUs, so it
 * is repeated whole, unless a member names a PMU itself. */
bool cores_are_wanted(const struct event_spec *specs, int count, int index);

#endif
