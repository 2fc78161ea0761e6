/* Gives different functions different names. Views and formats go by names, and most names need no more than
 * their short form. */
#ifndef SELFPROF_TOOL_NAMESAKES_H
#define SELFPROF_TOOL_NAMESAKES_H

#include "profile/profile.h"

/* Sets the `name` of each function that shares its short name with another in any of the profiles. One
 * function has one name in all of them. */
void namesakes_tell_apart(struct profile *const *profiles, size_t count);

/* Whether `text` is a name that the function has, or would have beside a namesake. */
bool namesakes_is_called(const struct function *function, const char *text);

#endif
