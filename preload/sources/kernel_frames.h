/* The kernel's frames for a thread's system time. */
#ifndef SELFPROF_SOURCES_KERNEL_FRAMES_H
#define SELFPROF_SOURCES_KERNEL_FRAMES_H

#include "capture/capture.h"

/* In the handler: emits a sample of system time, shared among the kernel's stacks that were seen at this
 * place in the program. False, with nothing emitted, if there are none. */
bool kernel_frames_emit(struct thread *thread, const struct captured_stack *user, const struct registers *at,
                        const struct sample *sample);

#endif
