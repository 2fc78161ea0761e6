/* What the settings come to for a recording from outside. */
#ifndef SELFPROF_TOOL_OUTSIDE_PLAN_H
#define SELFPROF_TOOL_OUTSIDE_PLAN_H

#include "common/settings/settings.h"
#include "outside/tracees.h"
#include <linux/perf_event.h>

/* Sets the event to open, and in `all` the plan but for its folder and its header, and the notes. */
bool outside_plan(const struct settings *settings, bool asks_heap, struct perf_event_attr *attr,
                  struct tracees *all, GError **error);

#endif
