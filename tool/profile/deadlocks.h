/* Finds the threads that wait for each other's locks when their dumps end. */
#ifndef SELFPROF_TOOL_DEADLOCKS_H
#define SELFPROF_TOOL_DEADLOCKS_H

#include "profile/profile.h"

/* Fills profile.deadlocked, before any filter. */
void profile_find_deadlocks(struct profile *profile);

#endif
