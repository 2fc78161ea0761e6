/* The kernel tells a sleeping thread's stack pointer and program counter, and no other register.
 *
 * The stack is full of old return addresses, so finding one proves little. A slot is believed only if
 * it is exactly where the function's prologue puts the return address and holds one that follows a call,
 * or, when the frame has grown since, lies further up and follows a call to this very function. */
#include "unwind/recover.h"

#include "unwind/rules.h"

#define PROLOGUE_BYTES 96
#define LARGEST_GROWTH (256 * 1024)
/* A call's arguments on the stack. Too little room for an old frame to lie in. */
#define ARGUMENT_BYTES 48

static enum arch_call call_before(const struct module *module, uintptr_t address, uintptr_t *target)
{
	struct code_window window;

	if (address <= module->code_start || address > module->code_end ||
	    !rules_read_code(module, address, &window))
		return ARCH_NO_CALL;
	return arch_code_call_before(code_at(&window), address, target);
}

bool recover_follows_call(const struct module *module, uintptr_t return_address)
{
	uintptr_t ignored;

	return call_before(module, return_address, &ignored) != ARCH_NO_CALL;
}

static bool leads_to(const struct module *module, uintptr_t target, uintptr_t function)
{
	struct code_window window;

	if (target == function)
		return true;
	uintptr_t slot =
		rules_read_code(module, target, &window) ? arch_code_plt_slot(code_at(&window), target) : 0;
	return slot && memory_copy(&target, slot, sizeof target) && target == function;
}

/* From the stack pointer, as the prologue leaves it, to the caller's. */
static size_t fixed_frame_size(const struct module *module, const struct cfi *cfi, uintptr_t address)
{
	size_t saved = cfi->row.cfa_offset;

	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (cfi->row.kind[i] == SAVED_AT_CFA && cfi->row.number[i] < 0)
			saved = most(saved, -(int64_t)cfi->row.number[i]);
	if (cfi->function_start >= module->code_start && address + 8 <= module->code_end)
		saved += arch_prologue_locals((const uint8_t *)cfi->function_start,
		                              least(PROLOGUE_BYTES, address + 8 - cfi->function_start));
	return saved;
}

uintptr_t recover_frame_pointer(const struct module *module, uintptr_t address, uintptr_t sp,
                                struct memory *memory)
{
	struct cfi cfi;

	if (eh_frame_find(&module->eh_frame, address, &cfi) != CFI_FOUND ||
	    cfi.row.cfa_kind != CFA_REGISTER || cfi.row.cfa_register != ARCH_FP || cfi.row.cfa_offset < 0 ||
	    cfi.row.kind[ARCH_RA] != SAVED_AT_CFA)
		return 0;

	uintptr_t lowest = sp + fixed_frame_size(module, &cfi, address), candidate, target;
	for (uintptr_t cfa = lowest; cfa < lowest + LARGEST_GROWTH; cfa += sizeof cfa) {
		if (!memory_word(memory, cfa + cfi.row.number[ARCH_RA], &candidate))
			break;
		candidate = arch_strip_return_address(candidate);
		if (candidate < 0x10000 || (candidate >= memory->stack.low && candidate < memory->stack.high))
			continue;

		const struct module *caller = &modules[modules_find(candidate)];
		enum arch_call call = call_before(caller, candidate, &target);
		if (call == ARCH_NO_CALL)
			continue;
		if (cfa - lowest <= ARGUMENT_BYTES ||
		    (call == ARCH_DIRECT_CALL && leads_to(caller, target, cfi.function_start)))
			return cfa - cfi.row.cfa_offset;
		/* This may be the frame's own, and a later call to the same function would then skip frames.
		 */
		if (call == ARCH_INDIRECT_CALL)
			break;
	}
	return 0;
}
