/* Decodes one instruction as far as unwinding cares: its length, where control goes next, and how it moves
 * whole words between the general registers and memory. A pure function of the bytes. */
#ifndef SELFPROF_UNWIND_INSTRUCTION_H
#define SELFPROF_UNWIND_INSTRUCTION_H

#include "common/base/arch.h"

enum flow {
	FLOW_ON,     /* to the next instruction */
	FLOW_BRANCH, /* there, or to `target` */
	FLOW_JUMP,
	FLOW_CALL, /* `target` is 0 if it is computed */
	FLOW_RETURN,
	FLOW_TAIL_CALL,     /* through a slot that the loader fills, which is at `target` if that is not 0 */
	FLOW_COMPUTED_JUMP, /* a switch or a tail call: there is no telling which */
	FLOW_STOP,          /* a trap, or not an instruction that is known here */
};

enum move_kind {
	MOVE_COPY,  /* reg = other + number */
	MOVE_LOAD,  /* reg = the word at other + number */
	MOVE_STORE, /* the word at other + number = reg */
	MOVE_ADD,   /* reg += other * number, which is 1 or -1 */
};

/* Registers go by their DWARF numbers. These two come after the real ones. */
enum { REGISTER_ZERO = ARCH_REGISTERS, REGISTER_UNKNOWN };

struct move {
	uint8_t kind, reg, other;
	int32_t number;
};

struct instruction {
	uint8_t length, flow;
	bool is_filler; /* as linkers put between functions */
	uint8_t move_count;
	struct move moves[3];
	uintptr_t target;
};

/* `code` is a copy of the ARCH_CODE_WINDOW bytes at `address`. */
void instruction_decode(const uint8_t *code, uintptr_t address, struct instruction *instruction);

static inline void instruction_add_move(struct instruction *instruction, enum move_kind kind, unsigned reg,
                                        unsigned other, int32_t number)
{
	instruction->moves[instruction->move_count++] = (struct move){kind, reg, other, number};
}

static inline void instruction_clobber(struct instruction *instruction, unsigned reg)
{
	instruction_add_move(instruction, MOVE_COPY, reg, REGISTER_UNKNOWN, 0);
}

#endif
