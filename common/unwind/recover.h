/* Checks return addresses against the code, and finds a frame pointer that was not among the registers. */
#ifndef SELFPROF_UNWIND_RECOVER_H
#define SELFPROF_UNWIND_RECOVER_H

#include "common/unwind/code.h"
#include "common/unwind/memory.h"
#include "common/unwind/modules.h"

bool recover_follows_call(struct code_reader *reader, const struct module *module, uintptr_t return_address);

/* The frame pointer of the frame at `address` with stack pointer `sp`, or 0 if it cannot be shown.
 * The space must be safe against unloading. */
uintptr_t recover_frame_pointer(struct code_reader *reader, struct module *module, uintptr_t address,
                                uintptr_t sp, struct memory *memory);

#endif
