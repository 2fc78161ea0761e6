/* Says when a noticeable part of a profile is in code that has no name, or several. */
#ifndef SELFPROF_TOOL_NAME_WARNINGS_H
#define SELFPROF_TOOL_NAME_WARNINGS_H

#include "profile/profile.h"

enum jit_runtime { JIT_OTHER, JIT_NODE, JIT_JAVA };

/* Which runtime made the code that a stack ends in, if that has no name; otherwise JIT_OTHER. */
enum jit_runtime maker_of_unnamed_code(const struct profile *profile, uint32_t stack);

/* Adds to the profile's symbol_warnings. */
void name_warnings_add(struct profile *profile);

#endif
