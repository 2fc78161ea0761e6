/* Shortens names for people, so that a function's own name is not lost among its template arguments. */
#ifndef SELFPROF_TOOL_NAME_FOLDING_H
#define SELFPROF_TOOL_NAME_FOLDING_H

#include "profile/profile.h"

/* Sets each function's `label` from its `name`. */
void profile_fold_names(struct profile *profile);

#endif
