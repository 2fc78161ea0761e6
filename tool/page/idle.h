/* Finds pools of idle threads, whose waiting would bury everything else in wall time. */
#ifndef SELFPROF_TOOL_PAGE_IDLE_H
#define SELFPROF_TOOL_PAGE_IDLE_H

#include "profile/profile.h"

/* For each thread, to be freed: whether it is one of several that spent nearly all their time blocked under
 * one and the same stack. None is idle if that would leave no thread. */
bool *idle_pool_threads(const struct profile *profile);

#endif
