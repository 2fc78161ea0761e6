/* From a sample, or a thread that is blocked, to a stack in its process's dump. */
#ifndef SELFPROF_TOOL_OUTSIDE_STACKS_H
#define SELFPROF_TOOL_OUTSIDE_STACKS_H

#include "common/settings/settings.h"
#include "outside/cpu_rings.h"
#include "outside/tracees.h"

/* Room for one walk at a time. */
struct outside_walker;

struct outside_walker *outside_walker_new(const struct settings *settings);
void outside_walker_free(struct outside_walker *walker);

/* Both set the sample's frame and the bits that tell of its stack. */
void outside_walk_sample(struct outside_walker *walker, struct traced_thread *thread,
                         const struct ring_sample *taken, struct outside_sample *sample);
void outside_walk_blocked(struct outside_walker *walker, struct traced_thread *thread,
                          const struct registers *registers, struct outside_sample *sample);

#endif
