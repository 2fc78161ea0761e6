/* The kernel tells a sleeping thread's stack pointer and program counter, and no other register.
 *
 * The stack is full of old return addresses, so finding one proves little. A slot is believed only if
 * it is exactly where the function's prologue puts the return address and holds one that follows a call,
 * or, when the frame has grown since, lies further up and follows a call to this very function. */
#include "common/unwind/recover.h"

#include "common/unwind/rules.h"
#include "common/unwind/tables.h"

#define PROLOGUE_BYTES 96
#define LARGEST_GROWTH (256 * 1024)
/* A call's arguments on the stack. Too little room for an old frame to lie in. */
#define ARGUMENT_BYTES 48

static enum arch_call call_before(struct code_reader *reader, const struct module *module, uintptr_t address,
                                  uintptr_t *target)
{
	if (!module_has_code_before(module, address))
		return ARCH_NO_CALL;
	return code_call_before(reader, address, target);
}

/* A walk by frame pointers asks for every frame, so a yes is kept, to spare it the system call. */
bool recover_follows_call(struct code_reader *reader, const struct module *module, uintptr_t return_address)
{
	uint64_t key = mix(~return_address + ((uint64_t)module->id << 48)), yes;
	struct cache_entry *bucket = rule_bucket(reader->space, key);
	uintptr_t ignored;

	if (cache_pair_get(bucket, key, &yes))
		return true;
	if (call_before(reader, module, return_address, &ignored) == ARCH_NO_CALL)
		return false;
	cache_pair_put(bucket, key, true);
	return true;
}

/* From the stack pointer, as the prologue leaves it, to the caller's. */
static size_t fixed_frame_size(const struct address_space *space, const struct cfi *cfi, uintptr_t address)
{
	size_t saved = cfi->row.cfa_offset, size = least(PROLOGUE_BYTES, address + 8 - cfi->function_start);
	uint8_t prologue[PROLOGUE_BYTES];

	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (cfi->row.kind[i] == SAVED_AT_CFA && cfi->row.number[i] < 0)
			saved = most(saved, -(int64_t)cfi->row.number[i]);
	if (space->copy(space, prologue, cfi->function_start, size))
		saved += arch_prologue_locals(prologue, size);
	return saved;
}

uintptr_t recover_frame_pointer(struct code_reader *reader, struct module *module, uintptr_t address,
                                uintptr_t sp, struct memory *memory)
{
	const struct address_space *space = reader->space;
	struct cfi cfi;

	if (tables_find(space, module, address, &cfi) != CFI_FOUND || cfi.row.cfa_kind != CFA_REGISTER ||
	    cfi.row.cfa_register != ARCH_FP || cfi.row.cfa_offset < 0 ||
	    cfi.row.kind[ARCH_RA] != SAVED_AT_CFA)
		return 0;

	uintptr_t lowest = sp + fixed_frame_size(space, &cfi, address), candidate, target;
	for (uintptr_t cfa = lowest; cfa < lowest + LARGEST_GROWTH; cfa += sizeof cfa) {
		if (!memory_word(memory, cfa + cfi.row.number[ARCH_RA], &candidate))
			break;
		candidate = arch_strip_return_address(candidate);
		if (candidate < 0x10000 || (candidate >= memory->stack.low && candidate < memory->stack.high))
			continue;

		const struct module *caller = &space->modules[space->find_module(space, candidate)];
		enum arch_call call = call_before(reader, caller, candidate, &target);
		if (call == ARCH_NO_CALL)
			continue;
		if (cfa - lowest <= ARGUMENT_BYTES ||
		    (call == ARCH_DIRECT_CALL &&
		     (target == cfi.function_start || code_past_stub(reader, target) == cfi.function_start)))
			return cfa - cfi.row.cfa_offset;
		/* This may be the frame's own, and a later call to the same function would then skip frames.
		 */
		if (call == ARCH_INDIRECT_CALL)
			break;
	}
	return 0;
}
