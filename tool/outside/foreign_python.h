/* Python's frames for another process's stacks. */
#ifndef SELFPROF_TOOL_FOREIGN_PYTHON_H
#define SELFPROF_TOOL_FOREIGN_PYTHON_H

#include "outside/tracees.h"

/* Sets tracee->python if one of the walk's modules is an interpreter. */
void foreign_python_look_for(struct tracee *tracee, const struct walk *walk);

/* Both need a walk that was made with the splicer's stack pointers. The first is for a thread that is
 * blocked. */
void foreign_python_add_to_wait(struct splicer *splicer, struct traced_thread *thread, struct walk *walk);
void foreign_python_add_to_sample(struct splicer *splicer, struct traced_thread *thread, struct walk *walk,
                                  const struct stack_copy *copy, uint64_t time_ns);

#endif
