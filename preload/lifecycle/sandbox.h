/* Seccomp filters, which may end a process for a system call that only the profiler makes. */
#ifndef SELFPROF_LIFECYCLE_SANDBOX_H
#define SELFPROF_LIFECYCLE_SANDBOX_H

#include <linux/filter.h>
#include <stdbool.h>

/* Finds out what a filter that the process started under will stand. */
void sandbox_start(void);

/* The host is about to install this filter; NULL is the strict mode. */
void sandbox_before_filter(const struct sock_fprog *filter);

#endif
