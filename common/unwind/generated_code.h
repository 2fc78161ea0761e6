/* Tells generated code from data, in this process's memory that belongs to no module. */
#ifndef SELFPROF_UNWIND_GENERATED_CODE_H
#define SELFPROF_UNWIND_GENERATED_CODE_H

#include "common/unwind/space.h"

/* Signals must be blocked. */
enum code_answer generated_code_holds(uintptr_t address, bool may_ask);

#endif
