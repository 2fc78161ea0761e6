/* The library's one thread, which exists only for the sources that ask for it. */
#ifndef SELFPROF_SOURCES_SERVICE_H
#define SELFPROF_SOURCES_SERVICE_H

#include <stdbool.h>
#include <sys/types.h>

/* Creates it, if the settings need it. It waits for service_release. */
void service_start(void);
void service_release(void);

/* Ends it and waits until it is gone. Returns whether there was one. */
bool service_stop(void);

/* The process cannot bear another thread. This one is ended, if `now`, and in any case none is started again
 * here or in a forked child. `why` completes a sentence for the report, and must last. */
void service_forbid(const char *why, bool now);
bool service_is_running(void);

/* The host has asked for notice of a message queue. The kernel takes that back when any thread of the process
 * closes the queue, so from now on a new service thread cannot drop its copies of the host's descriptors. */
void service_keep_sharing_descriptors(void);
bool service_shares_descriptors(void);

pid_t service_tid(void);
void service_after_fork(void);

#endif
