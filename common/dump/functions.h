/* The names of interpreted functions, from when a sample finds them until a dump has them. They are kept in
 * a ring of a fixed size, so an old one is lost to newer ones, and is then written as not known. Safe in a
 * signal handler, and takes no lock. */
#ifndef SELFPROF_DUMP_FUNCTIONS_H
#define SELFPROF_DUMP_FUNCTIONS_H

#include "common/unwind/walk.h"

#define FUNCTION_NAME_MAX 255
#define FUNCTION_FILE_MAX 1024

/* An interpreted frame has the one index that no module gets, then its function's serial, then its line. */
#define SCRIPT_LINE_BITS 22
#define SCRIPT_SERIAL_BITS (WALK_ADDRESS_BITS - SCRIPT_LINE_BITS)

static inline walk_frame script_frame(uint32_t serial, uint32_t line)
{
	return (walk_frame)MODULE_INDEX_UNUSED << WALK_ADDRESS_BITS | (walk_frame)serial << SCRIPT_LINE_BITS |
	       (line >> SCRIPT_LINE_BITS ? 0 : line);
}

static inline bool is_script_frame(walk_frame frame)
{
	return walk_frame_module(frame) == MODULE_INDEX_UNUSED;
}

static inline uint32_t script_frame_serial(walk_frame frame)
{
	return walk_frame_address(frame) >> SCRIPT_LINE_BITS;
}

static inline uint32_t script_frame_line(walk_frame frame)
{
	return frame % (1 << SCRIPT_LINE_BITS);
}

struct script_function {
	uint32_t line;
	uint16_t name_size, file_size;
	char text[FUNCTION_NAME_MAX + FUNCTION_FILE_MAX]; /* the name, and then the file */
};

/* Before the others. False if there is no memory. */
bool functions_start(void);

/* Returns its serial. */
uint32_t functions_add(const struct script_function *function);

/* Whether it will stay long enough to be worth using again. */
bool functions_is_fresh(uint32_t serial);

/* False if it has been lost. */
bool functions_get(uint32_t serial, struct script_function *function);

#endif
