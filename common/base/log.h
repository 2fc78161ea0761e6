/* One-line messages on the host's standard error. Safe in a signal handler. */
#ifndef SELFPROF_BASE_LOG_H
#define SELFPROF_BASE_LOG_H

#include <stdbool.h>

enum log_level { LOG_OFF, LOG_WARN, LOG_INFO, LOG_DEBUG };

/* Also remembers which file standard error is: a host may later reuse descriptor 2 for its data. */
void log_start(enum log_level level);

bool log_is_heard(enum log_level level);
__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);

/* For a person: written only if standard error was a terminal, even if the host has closed it since. */
__attribute__((format(printf, 1, 2))) void log_to_terminal(const char *format, ...);

#endif
