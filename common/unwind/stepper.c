/* Applies a row of call frame information, or the kernel's signal frame, to a set of registers. */
#include "common/unwind/stepper.h"

void registers_from_context(struct registers *registers, const ucontext_t *context)
{
	const char *bytes = (const char *)context;

	for (int i = 0; i < ARCH_REGISTERS; i++)
		registers->value[i] = *(const memory_any_word *)(bytes + arch_context_offset(i));
	registers->pc = *(const memory_any_word *)(bytes + ARCH_CONTEXT_PC);
	registers->known = ALL_REGISTERS;
	registers->interrupted = true;
}

enum step step_by_signal_frame(struct registers *registers, struct memory *memory)
{
	uintptr_t context = registers->value[ARCH_SP] + ARCH_TRAMPOLINE_CONTEXT;
	struct registers caller = {.known = ALL_REGISTERS, .interrupted = true};

	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (!memory_word(memory, context + arch_context_offset(i), &caller.value[i]))
			return STEP_BAD_MEMORY;
	if (!memory_word(memory, context + ARCH_CONTEXT_PC, &caller.pc))
		return STEP_BAD_MEMORY;
	*registers = caller;
	return STEP_DONE;
}

static bool restore(const struct registers *callee, const struct cfi_row *row, int column, uintptr_t cfa,
                    struct memory *memory, uintptr_t *value)
{
	int32_t number = row->number[column];

	switch (row->kind[column]) {
	case SAVED_SAME:
		*value = callee->value[column];
		/* Scratch registers too: code that finds its frame through one knows that its callees keep
		 * it. */
		return registers_know(callee, column) && (ARCH_HAS_LINK_REGISTER || column != ARCH_RA);
	case SAVED_AT_CFA:
		return memory_word(memory, cfa + number, value);
	case SAVED_AT_FP:
		return registers_know(callee, ARCH_FP) &&
		       memory_word(memory, callee->value[ARCH_FP] + number, value);
	case SAVED_AT_SP:
		return memory_word(memory, callee->value[ARCH_SP] + number, value);
	case SAVED_IN_REGISTER:
		*value = callee->value[number];
		return registers_know(callee, number);
	default:
		return false;
	}
}

enum step step_by_row(struct registers *registers, const struct cfi_row *row, struct memory *memory)
{
	struct registers caller = {0};

	if (row->kind[ARCH_RA] == SAVED_UNDEFINED)
		return STEP_OUTERMOST;
	if (row_has_expression(row))
		return STEP_TOO_HARD;
	if (!registers_know(registers, row->cfa_register))
		return STEP_NO_REGISTER;

	uintptr_t cfa = registers->value[row->cfa_register] + row->cfa_offset;
	if (row->cfa_kind == CFA_REALIGNED && !memory_word(memory, cfa, &cfa))
		return STEP_BAD_MEMORY;
	cfa += row->cfa_kind == CFA_REALIGNED ? row->cfa_addend : 0;
	for (int i = 0; i < ARCH_REGISTERS; i++)
		caller.known |= (uint32_t)restore(registers, row, i, cfa, memory, &caller.value[i]) << i;
	if (!registers_know(&caller, ARCH_RA))
		return row->kind[ARCH_RA] == SAVED_AT_CFA ? STEP_BAD_MEMORY : STEP_NO_REGISTER;
	if (row->kind[ARCH_SP] == SAVED_SAME ||
	    !registers_know(&caller, ARCH_SP)) /* longjmp and setcontext say where it is */
		caller.value[ARCH_SP] = cfa;
	caller.pc = arch_strip_return_address(caller.value[ARCH_RA]);
	caller.known = (caller.known | 1u << ARCH_SP) & ~(1u << ARCH_RA);
	*registers = caller;
	return STEP_DONE;
}
