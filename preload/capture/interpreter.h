/* Notices a Python interpreter in the process, and walks stacks with its frames in them. Safe in a signal
 * handler; signals must be blocked. */
#ifndef SELFPROF_CAPTURE_INTERPRETER_H
#define SELFPROF_CAPTURE_INTERPRETER_H

#include "capture/thread.h"

/* NULL until a stack has passed through one whose layout is known. */
const struct python *interpreter_found(void);

/* As walk_stack. */
void interpreter_walk(struct walk *walk, const struct registers *registers, struct thread *thread);

void interpreter_after_fork(void);

#endif
