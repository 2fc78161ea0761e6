/* The event `wall`, from outside. */
#ifndef SELFPROF_TOOL_OUTSIDE_WAITS_H
#define SELFPROF_TOOL_OUTSIDE_WAITS_H

#include "outside/outside_stacks.h"

/* Accounts for the thread's time up to now, and finds where it is blocked. */
void outside_waits_look(struct outside_walker *walker, struct traced_thread *thread);

/* For a thread that ends, execs or is let go. */
void outside_waits_close(struct traced_thread *thread, uint64_t now);

#endif
