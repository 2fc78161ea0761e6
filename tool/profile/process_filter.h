/* What the values of --process select. docs/commands.md has the syntax. */
#ifndef SELFPROF_TOOL_PROCESS_FILTER_H
#define SELFPROF_TOOL_PROCESS_FILTER_H

#include "profile/profile.h"

/* Sets each image's `selected`. With NULL for `values`, all are. */
void profile_select_processes(struct profile *profile, char *const *values);

#endif
