/* The events that the command works out from what was recorded: elapsed, lock-holder, heap-peak and
 * heap-live. */
#ifndef SELFPROF_TOOL_DERIVED_H
#define SELFPROF_TOOL_DERIVED_H

#include "profile/profile.h"

/* Each adds events and their samples, and must come before any filter. The first does nothing for any other
 * name, and fails if the recording lacks what the event needs. The second adds those that have something to
 * show. */
bool profile_derive(struct profile *profile, const char *name, GError **error);
void profile_derive_all(struct profile *profile);

/* Appends the names of those that could be added, each after a comma. */
void derived_list(const struct profile *profile, GString *names);

#endif
