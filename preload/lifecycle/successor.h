/* Looks at a program that the host is about to start. Safe in the child of vfork, and keeps errno. */
#ifndef SELFPROF_LIFECYCLE_SUCCESSOR_H
#define SELFPROF_LIFECYCLE_SUCCESSOR_H

#include <stdbool.h>
#include <stddef.h>

/* Notes one that the library cannot enter. Returns 0; or, for one whose loader would fail on the library, the
 * words of room that successor_environment needs. `searched` is for a name that is looked for on PATH. */
size_t successor_examine(const char *file, bool searched, char *const *environment);

/* A copy in `room`, with this project's libraries taken out of LD_PRELOAD. */
char **successor_environment(char *const *environment, char **room);

#endif
