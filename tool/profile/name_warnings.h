/* Says when a noticeable part of a profile is in code that has no name, or several. */
#ifndef SELFPROF_TOOL_NAME_WARNINGS_H
#define SELFPROF_TOOL_NAME_WARNINGS_H

#include "profile/profile.h"

/* Adds to the profile's symbol_warnings. */
void name_warnings_add(struct profile *profile);

#endif
