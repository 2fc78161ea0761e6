/* Up to 3.12 the offsets are listed here. Since then the runtime begins with a table of them, and what is
 * listed is each one's place in that table. test_python.py compares both with CPython's headers. */
#include "common/python/layout.h"

#include "common/unwind/memory.h"

#define FIRST_WITH_TABLE 13
#define TABLE_COOKIE "xdebugpy"
#define TABLE_WORDS 64
#define TABLE_FREE_THREADED 2
/* In a version's number. Layouts still change in alphas and betas. */
#define RELEASE_CANDIDATE 0xc

/* clang-format off */
static const uint32_t listed[PYTHON_NEWEST - PYTHON_OLDEST + 1][PYTHON_FIELDS] = {
#define VERSIONS(field, a, b, c, d, e, f) \
	[0][field] = (a), [1][field] = (b), [2][field] = (c), [3][field] = (d), [4][field] = (e), [5][field] = (f)
	/*                             3.10 3.11    3.12  3.13 3.14 3.15 */
	VERSIONS(RUNTIME_INTERPRETERS,   32,  40,     40,    5,   5,   5),
	VERSIONS(INTERPRETER_SIZE,        0,   0, 383520,    6,   6,   6),
	VERSIONS(INTERPRETER_NEXT,        0,   0,      0,    8,   8,   8),
	VERSIONS(INTERPRETER_THREADS,     8,  16,     72,    9,   9,   9),
	VERSIONS(THREAD_NEXT,             8,   8,      8,   21,  24,  24),
	VERSIONS(THREAD_INTERPRETER,     16,  16,     16,   22,  25,  25),
	VERSIONS(THREAD_FRAME,           24,   0,      0,   23,  26,  26),
	VERSIONS(THREAD_HANDLE,         176, 152,    136,   24,  27,  30),
	VERSIONS(THREAD_CFRAME,          48,  56,     56,    0,   0,   0),
	VERSIONS(CFRAME_FRAME,            0,   8,      0,    0,   0,   0),
	VERSIONS(CFRAME_PREVIOUS,         8,  16,      8,    0,   0,   0),
	VERSIONS(FRAME_PREVIOUS,         24,  48,      8,   29,  32,  40),
	VERSIONS(FRAME_CODE,             32,  32,      0,   30,  33,  41),
	VERSIONS(FRAME_INSTRUCTION,      96,  56,     56,   31,  34,  42),
	VERSIONS(FRAME_OWNER,             0,  69,     70,   33,  36,  44),
	VERSIONS(FRAME_IS_ENTRY,          0,  68,      0,    0,   0,   0),
	VERSIONS(FRAME_BYTECODE_COPY,     0,   0,      0,    0,  38,  46),
	VERSIONS(CODE_FILE,             104, 112,    112,   35,  40,  48),
	VERSIONS(CODE_NAME,             112, 128,    128,   37,  42,  50),
	VERSIONS(CODE_LINES,            120, 136,    136,   38,  43,  51),
	VERSIONS(CODE_FIRST_LINE,        40,  72,     68,   39,  44,  52),
	VERSIONS(CODE_BYTECODE,           0, 184,    192,   43,  48,  56),
	VERSIONS(CODE_BYTECODE_COPIES,    0,   0,      0,    0,  49,  57),
	VERSIONS(OBJECT_SIZE,            16,  16,     16,   44,  50,  58),
};
/* clang-format on */

/* The interpreter's module, and the program, which may be the same. */
struct python_objects {
	const struct dynamic *own, *program;
};

/* A program that names a library's variable has the one true copy of it. */
static uintptr_t find_variable(struct python_objects objects, const char *name, size_t *size)
{
	void *copy = dynamic_symbol(objects.program, "PyEval_EvalCode")
	                     ? NULL
	                     : dynamic_find_sized(objects.program, name, size);

	return (uintptr_t)(copy ? copy : dynamic_find_sized(objects.own, name, size));
}

/* Returns whether its layout is known. */
static bool read_version(struct python *python, struct python_objects objects)
{
	uint64_t version = 0;

	/* Py_Version came in 3.11, and Py_NewRef in 3.10. */
	if (!memory_copy(&version, find_variable(objects, "Py_Version", &(size_t){0}), sizeof version))
		version = dynamic_find(objects.own, "Py_NewRef") ? 0x030a00f0 : 0;
	python->major = version >> 24 & 0xff;
	python->minor = version >> 16 & 0xff;
	python->frees_linked_code = version >> 8 == 0x030b00;
	return python->major == 3 && python->minor >= PYTHON_OLDEST && python->minor <= PYTHON_NEWEST &&
	       (version >> 4 & 0xf) >= RELEASE_CANDIDATE;
}

static bool read_table(struct python *python)
{
	uint64_t table[TABLE_WORDS];

	if (!memory_copy(table, python->runtime.start, sizeof table) ||
	    memcmp(table, TABLE_COOKIE, sizeof *table) != 0)
		return false;
	python->free_threaded = table[TABLE_FREE_THREADED];
	for (int field = 0; field < PYTHON_FIELDS; field++) {
		uint64_t offset = python->at[field] ? table[python->at[field]] : 0;

		if (offset > (field < THREAD_NEXT ? INT32_MAX : PYTHON_FIELDS_END - sizeof(uintptr_t)))
			return false;
		python->at[field] = offset;
	}
	return true;
}

/* A build that traces references has a longer head on each object. */
static bool objects_look_right(const struct python *python)
{
	uintptr_t name;
	char text[sizeof "code"];

	return memory_copy(&name, python->code_type + python->at[OBJECT_SIZE] + sizeof(size_t),
	                   sizeof name) &&
	       memory_copy(text, name, sizeof text) && memcmp(text, "code", sizeof text) == 0;
}

enum python_verdict python_identify(struct python *python, const struct module *module,
                                    const struct dynamic *object, const struct dynamic *program)
{
	const struct python_objects objects = {object, program};
	size_t size;

	if (!dynamic_find(object, "PyEval_EvalCode"))
		return PYTHON_ABSENT;
	*python = (struct python){.module = {module->start, module->end - module->start}};
	if (!read_version(python, objects))
		return PYTHON_OTHER_VERSION;
	python->runtime.start = find_variable(objects, "_PyRuntime", &python->runtime.size);
	python->evaluator.start =
		(uintptr_t)dynamic_find_sized(object, "_PyEval_EvalFrameDefault", &python->evaluator.size);
	python->code_type = find_variable(objects, "PyCode_Type", &size);
	python->string_type = find_variable(objects, "PyUnicode_Type", &size);
	python->bytes_type = find_variable(objects, "PyBytes_Type", &size);
	memcpy(python->at, listed[python->minor - PYTHON_OLDEST], sizeof python->at);
	return python->runtime.start && (python->minor < FIRST_WITH_TABLE || read_table(python)) &&
	                       objects_look_right(python)
	               ? PYTHON_KNOWN
	               : PYTHON_OTHER_BUILD;
}
