/* Says which functions are the user's own. docs/commands.md has the rules. */
#ifndef SELFPROF_TOOL_OWNERSHIP_H
#define SELFPROF_TOOL_OWNERSHIP_H

#include "profile/profile.h"

/* Sets each function's `mine`, by a guess unless there are `patterns`. */
bool ownership_settle(struct profile *profile, char *const *patterns, GError **error);

/* The value for `has_own_code`. Any sample is enough where the user has `told` which code is theirs. */
bool ownership_is_noticeable(const struct profile *profile, bool told);

/* Whether a module looks installed, as a package's is, rather than built by the user. */
bool module_is_packaged(const struct profile_module *module);

#endif
