/* Walks a stack: a function of registers and memory, with no part in how they were come by. */
#ifndef SELFPROF_UNWIND_WALK_H
#define SELFPROF_UNWIND_WALK_H

#include <selfprof/dump.h>

#include "unwind/modules.h"
#include "unwind/stepper.h"

enum unwind_mode {
	UNWIND_AUTO,      /* cached rules, then the stepper, then libunwind, then frame pointers */
	UNWIND_LIBUNWIND, /* libunwind for every frame that has unwind data */
	UNWIND_FP,        /* frame pointers for every frame */
};

/* A module's index above an address within an instruction. */
typedef uint64_t walk_frame;
#define WALK_ADDRESS_BITS (64 - MODULE_BITS)

static inline unsigned walk_frame_module(walk_frame frame)
{
	return frame >> WALK_ADDRESS_BITS;
}

static inline uintptr_t walk_frame_address(walk_frame frame)
{
	return frame << MODULE_BITS >> MODULE_BITS;
}

#define TRAIL_LENGTH 256

/* The calling frames of a thread's last walk, with their rules. The next walk will pass most of them again,
 * and finds them here in order, where the cache would be a miss in memory for each. */
struct trail {
	uint32_t epoch;
	unsigned count, side; /* a walk reads one side of `steps` and writes the other */
	struct trail_step {
		uintptr_t sp, pc;
		uint64_t rule;
	} steps[2][TRAIL_LENGTH]; /* each side ends with a step that has the highest sp and no rule */
};

struct walk {
	enum unwind_mode mode;
	struct stack_range stack;
	bool other_thread;  /* which may wake and change its stack meanwhile */
	walk_frame *frames; /* innermost first */
	unsigned capacity;
	struct trail *trail; /* zeroed at first; or NULL */

	unsigned count;
	enum selfprof_walk_end end;
	bool recovered; /* a frame pointer was found on the stack */
	uint32_t epoch; /* of the module indexes */
};

/* Signals must be blocked. */
void walk_stack(struct walk *walk, const struct registers *start);

#endif
