/* The settings as options of `selfprof record`. */
#ifndef SELFPROF_TOOL_RECORD_FLAGS_H
#define SELFPROF_TOOL_RECORD_FLAGS_H

#include "common/settings/settings.h"
#include <glib.h>

struct flags;

struct flags *flags_new(void);
void flags_free(struct flags *flags);

/* One option for each row of settings_table, and the shorthands. */
const GOptionEntry *flags_entries(const struct flags *flags);

/* This process's environment with the parsed options in it, for g_strfreev, and the settings that it
 * makes. A bad option is an error; a bad variable is a warning, as it would be from the library. */
char **flags_apply(const struct flags *flags, struct settings *settings, GError **error);

/* By --heap, or by giving its period. */
bool flags_ask_for_heap(const struct flags *flags, char **environment);

#endif
