/* Checks return addresses against the code, and finds a frame pointer that was not among the registers. */
#ifndef SELFPROF_UNWIND_RECOVER_H
#define SELFPROF_UNWIND_RECOVER_H

#include "unwind/memory.h"
#include "unwind/modules.h"

bool recover_follows_call(const struct module *module, uintptr_t return_address);

/* The frame pointer of the frame at `address` with stack pointer `sp`, or 0 if it cannot be shown.
 * The caller has a hold on the loaded objects. */
uintptr_t recover_frame_pointer(const struct module *module, uintptr_t address, uintptr_t sp,
                                struct memory *memory);

#endif
