/* The kinds of event name. Each can look a name up, and go through all the names it has here. */
#ifndef SELFPROF_EVENT_KINDS_H
#define SELFPROF_EVENT_KINDS_H

#include "common/event/names.h"
#include "common/event/spelling.h"

/* Under /sys. */
#define PMU_DEVICES "bus/event_source/devices"

/* For an event whose rate is unknown. */
#define EVENT_USUAL_PERIOD 100003

enum event_kind {
	EVENT_SOFTWARE,
	EVENT_HARDWARE,
	EVENT_CACHE,
	EVENT_PMU,
	EVENT_TRACEPOINT,
	EVENT_VENDOR,
	EVENT_KINDS,
};

/* The strings last until the visitor returns. */
struct event_entry {
	enum event_kind kind;
	const char *name;
	const char *alias; /* or "" */
	const char *description;
	const struct event_spec *spec; /* for a vendor name, which is slow to look up again; else NULL */
};

typedef void event_visitor(const struct event_entry *entry, void *context);

/* Lookups fill in the name, the encoding and the default period, and exclude the kernel where that is the
 * default. They return 0, -ESRCH with no explanation for a name that is not of their kind, or another
 * negative errno with one. */
int generic_find(const char *name, struct event_spec *spec);
int watchpoint_find(const char *text, struct event_spec *spec, struct why why);
int tracepoint_find(const char *name, struct event_spec *spec, struct why why);
int vendor_find(const char *name, struct event_spec *spec, struct why why);
/* `pmu/terms/`. Cuts up `terms`. */
int pmu_find(const char *pmu, char *terms, struct event_spec *spec, struct why why);
/* An alias with no PMU before it. */
int pmu_find_alias(const char *name, struct event_spec *spec, struct why why);

/* Applies terms that any event takes, such as period=. Cuts up `terms`. */
int terms_apply(char *terms, struct event_spec *spec, struct why why);

void generic_each(event_visitor *visit, void *context);
void pmu_each(event_visitor *visit, void *context);
void tracepoint_each(event_visitor *visit, void *context);
/* A visitor must not look up a name. Returns false where libpfm4 is missing. */
bool vendor_each(event_visitor *visit, void *context);

/* Whether the kernel drives this CPU's own counters. */
bool pmu_has_core(void);
/* 0 where tracefs can be read, or a negative errno with the cause. */
int tracepoint_check(struct why why);

/* Writes the known names nearest to `name` as "a, b or c", or "" when none is near. */
void event_suggest(const char *name, char *out, size_t size);

static inline void event_set_name(struct event_spec *spec, const char *name)
{
	text_format(spec->name, sizeof(spec->name), "%s", name);
	for (char *c = spec->name; *c; c++)
		*c = text_lower(*c);
}

static inline void event_exclude_kernel(struct perf_event_attr *attr)
{
	attr->exclude_kernel = 1;
	attr->exclude_hv = 1;
}

#endif
