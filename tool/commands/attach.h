/* `selfprof record -p`: the part between the options and the results. */
#ifndef SELFPROF_TOOL_ATTACH_H
#define SELFPROF_TOOL_ATTACH_H

#include "common/settings/settings.h"
#include <glib.h>

/* The processes that the values of -p name, each once, as an array of pid_t; or NULL. */
GArray *attach_targets(char *const *values, GError **error);

/* Records them until the time is up, they end, or a signal asks for that. */
bool attach_and_record(const GArray *pids, const struct settings *settings, bool asks_heap,
                       const char *folder, GError **error);

#endif
