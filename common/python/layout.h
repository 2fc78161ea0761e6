/* Recognises CPython in a loaded object, and knows where each version keeps what a sample needs. */
#ifndef SELFPROF_PYTHON_LAYOUT_H
#define SELFPROF_PYTHON_LAYOUT_H

#include "common/base/dynamic.h"
#include "common/unwind/modules.h"

#define PYTHON_OLDEST 10
#define PYTHON_NEWEST 15

/* No field of a thread's state, a frame or a code object that is used lies beyond this. */
#define PYTHON_FIELDS_END 320

/* Offsets in bytes, named for CPython's structs. A field that a version lacks is 0. */
enum python_field {
	RUNTIME_INTERPRETERS,
	INTERPRETER_SIZE, /* not an offset; before 3.12, which has a GIL in each, it is not needed */
	INTERPRETER_NEXT,
	INTERPRETER_THREADS,
	THREAD_NEXT,
	THREAD_INTERPRETER,
	THREAD_FRAME,
	THREAD_HANDLE,
	THREAD_CFRAME,
	CFRAME_FRAME,
	CFRAME_PREVIOUS,
	FRAME_PREVIOUS,
	FRAME_CODE,
	FRAME_INSTRUCTION, /* an index in 3.10, and a pointer since */
	FRAME_OWNER,
	FRAME_IS_ENTRY,
	FRAME_BYTECODE_COPY,
	CODE_FILE,
	CODE_NAME,
	CODE_LINES,
	CODE_FIRST_LINE,
	CODE_BYTECODE,
	CODE_BYTECODE_COPIES,
	OBJECT_SIZE, /* not an offset: the size of the head that every object has */
	PYTHON_FIELDS
};

struct memory_span {
	uintptr_t start, size;
};

static inline bool span_holds(struct memory_span range, uintptr_t address)
{
	return address - range.start < range.size;
}

struct python {
	unsigned major, minor; /* 0 and 0 for one that is too old to say */
	bool free_threaded;
	bool frees_linked_code; /* 3.11.0 clears a frame that returns, and only then unlinks it */
	uint32_t at[PYTHON_FIELDS];
	struct memory_span module, runtime;
	struct memory_span evaluator; /* without the parts that a compiler has moved away */
	uintptr_t code_type, string_type, bytes_type;
};

enum python_verdict { PYTHON_ABSENT, PYTHON_KNOWN, PYTHON_OTHER_VERSION, PYTHON_OTHER_BUILD };

/* `object` is the module's, and must stay loaded meanwhile. */
enum python_verdict python_identify(struct python *python, const struct module *module,
                                    const struct dynamic *object, const struct dynamic *program);

#endif
