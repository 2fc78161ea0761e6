/* The second tier of the unwinder: one step with every register, by plain .eh_frame rules. */
#ifndef SELFPROF_UNWIND_STEPPER_H
#define SELFPROF_UNWIND_STEPPER_H

#include "common/unwind/eh_frame.h"
#include "common/unwind/memory.h"

struct registers {
	uintptr_t pc;
	bool interrupted; /* pc is the next instruction to run, rather than a return address */
	uint32_t known;   /* a bit for each of `value` */
	uintptr_t value[ARCH_REGISTERS];
};

enum step {
	STEP_DONE,
	STEP_OUTERMOST,
	STEP_NO_RULE,
	STEP_TOO_HARD,
	STEP_BAD_MEMORY,
	STEP_NO_REGISTER,
};

/* No frame that is found without unwind data is believed to be larger. */
#define LARGEST_FRAME (8 << 20)

#define ALL_REGISTERS ((uint32_t)(((uint64_t)1 << ARCH_REGISTERS) - 1))

static inline bool registers_know(const struct registers *registers, int number)
{
	return registers->known >> number & 1;
}

/* Where unwind data for the frame is looked up. */
static inline uintptr_t registers_address(const struct registers *registers)
{
	return registers->pc - !registers->interrupted;
}

void registers_from_context(struct registers *registers, const ucontext_t *context);

/* Each of these turns the registers into the caller's, or leaves them as they were. */
enum step step_by_row(struct registers *registers, const struct cfi_row *row, struct memory *memory);
enum step step_by_signal_frame(struct registers *registers, struct memory *memory);

#endif
