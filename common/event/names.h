/* Event names in perf's spelling: one parser for the API, the settings and the command. */
#ifndef SELFPROF_EVENT_NAMES_H
#define SELFPROF_EVENT_NAMES_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EVENT_NAME_MAX 128

struct event_spec {
	char name[EVENT_NAME_MAX]; /* the usual spelling, with its modifiers */
	/* Size, type, config, modifiers and any period= or freq= term; the rest is zero. With no :u or :k,
	 * the kernel is excluded unless the event only ever fires there. */
	struct perf_event_attr attr;
	uint64_t default_period; /* a sensible period for sampling */
	int group;               /* the same positive number for events in one pair of braces, or 0 */
	bool privilege_given;    /* :u or :k was spelt out */
	bool any_core;           /* a generic or raw hardware event, which names no PMU: see cores.h */
	bool wall;               /* the name `wall`, which is the profiler's and has no attr */
	signed char overwrite;   /* 1 for an `overwrite` term, -1 for `no-overwrite` */
};

/* Parses a list such as "task-clock,{cycles,instructions}:u". Returns the number of events, or a
 * negative errno with the cause and the cure in `why`. Generic names touch no file and no heap. */
int event_names_parse(const char *text, struct event_spec *specs, int capacity, char *why, size_t why_size);

/* Whether the event counts nothing unless the kernel is included, as far as its encoding tells. */
bool event_fires_in_kernel(const struct perf_event_attr *attr);

/* Puts in words why opening `attr` failed with `error` (a positive errno), with the cure. */
void event_explain(const struct perf_event_attr *attr, int error, char *why, size_t why_size);

/* The same, for an event on another thread, or on a whole CPU (`tid` -1). */
void event_explain_on(const struct perf_event_attr *attr, pid_t tid, int cpu, int error, char *why,
                      size_t why_size);

#endif
