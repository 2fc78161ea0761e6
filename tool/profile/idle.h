/* Finds the waits that say nothing of why a program is slow: threads and processes parked until there is
 * work, and those that wait for others to end. In a sum of wall time they would outweigh everything. */
#ifndef SELFPROF_TOOL_IDLE_H
#define SELFPROF_TOOL_IDLE_H

#include "profile/view.h"

struct idle;

struct idle *idle_find(const struct profile *profile, uint32_t event);
/* What a view sets aside: NULL unless it is of wall time, and leaves idle waits out. */
struct idle *idle_of_view(const struct view *view);
void idle_free(struct idle *idle);

/* These are sample_tests, whose data is a struct idle. With NULL, nothing is idle. */
bool sample_is_idle(const struct profile *profile, const struct profile_sample *sample, const void *idle);
bool sample_is_not_idle(const struct profile *profile, const struct profile_sample *sample, const void *idle);

#endif
