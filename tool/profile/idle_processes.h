/* The part of idle.h that looks at whole processes: daemons with nothing to do while other processes work,
 * and parents that wait for children whose own time is in the profile. */
#ifndef SELFPROF_TOOL_IDLE_PROCESSES_H
#define SELFPROF_TOOL_IDLE_PROCESSES_H

#include "profile/view.h"

/* NULL if the run has one process. `is_idle` knows the samples that are set aside for other reasons. */
struct idle_processes *idle_processes_find(const struct profile *profile, uint32_t event,
                                           sample_test *is_idle, const void *data);
void idle_processes_free(struct idle_processes *idle);

/* For a sample of blocked time. */
bool idle_processes_include(const struct profile *profile, const struct idle_processes *idle,
                            const struct profile_sample *sample);

#endif
