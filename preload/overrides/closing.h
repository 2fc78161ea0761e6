/* The host's calls that close or replace descriptors. To the host, ours are not open. */
#ifndef SELFPROF_OVERRIDES_CLOSING_H
#define SELFPROF_OVERRIDES_CLOSING_H

#include <stdbool.h>

/* Whether closing `fd` is to fail, as it would without us. */
bool closing_is_refused(int fd);

/* The system calls close_range and dup3. They return a negative errno. */
int closing_range(unsigned first, unsigned last, unsigned flags);
int closing_by_dup3(int from, int to, int flags);

#endif
