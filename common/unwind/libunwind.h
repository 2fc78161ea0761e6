/* The third tier of the unwinder: libunwind, for DWARF expressions and whatever else the stepper leaves. */
#ifndef SELFPROF_UNWIND_LIBUNWIND_H
#define SELFPROF_UNWIND_LIBUNWIND_H

#include "common/unwind/modules.h"
#include "common/unwind/stepper.h"

/* Loads the library on first use. STEP_TOO_HARD where that fails. Signals must be blocked. */
enum step step_by_libunwind(struct registers *registers, const struct module *module, struct memory *memory);

/* Tries to load it now. */
bool libunwind_load(void);

/* Whether a frame has needed it in vain. */
bool libunwind_was_missed(void);

void libunwind_after_fork(void);

#endif
