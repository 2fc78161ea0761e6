/* From a code object and an instruction in it to a frame that names a function and a line. */
#ifndef SELFPROF_PYTHON_CODE_OBJECTS_H
#define SELFPROF_PYTHON_CODE_OBJECTS_H

#include "common/dump/functions.h"
#include "common/python/peek.h"

struct code_point {
	uintptr_t code;
	uintptr_t instruction; /* as FRAME_INSTRUCTION has it */
	uint32_t copy;         /* which thread's copy of the bytecode it is in; 0 for the code object's own */
};

struct code_scratch {
	struct peephole code, name, file, lines;
	struct script_function function;
};

enum code_verdict {
	CODE_IS_BAD,
	CODE_IS_NAMED,
	CODE_IS_HIDDEN, /* the interpreter's own, which Python does not show either */
};

/* Once, before the next. False if there is no memory. */
bool code_objects_start(void);

/* With `is_alive`, the object is read by plain loads. */
enum code_verdict code_objects_name(const struct python *python, struct code_scratch *scratch,
                                    struct code_point point, bool is_alive, walk_frame *frame);

#endif
