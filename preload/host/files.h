/* The host's calls that close or replace descriptors. To the host, ours are not open. */
#ifndef SELFPROF_HOST_FILES_H
#define SELFPROF_HOST_FILES_H

#include <stdbool.h>

/* Whether closing `fd` is to fail, as it would without us. */
bool files_is_hidden(int fd);

/* The system calls. They return a negative errno. */
int files_close_range(unsigned first, unsigned last, unsigned flags);
int files_dup3(int from, int to, int flags);

#endif
