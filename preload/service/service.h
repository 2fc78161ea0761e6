/* The library's one thread, which exists only for `wall` and for counter readings at an interval. */
#ifndef SELFPROF_SERVICE_SERVICE_H
#define SELFPROF_SERVICE_SERVICE_H

#include <stdbool.h>
#include <sys/types.h>

/* Creates it, if the settings need it. It waits for service_release. */
void service_start(void);
void service_release(void);

/* Ends it and waits until it is gone. Returns whether there was one. */
bool service_stop(void);

pid_t service_tid(void);
void service_after_fork(void);

#endif
