/* Boils a row of call frame information, or the look of the code, down to a rule. */
#include "unwind/rules.h"

#include "base/process.h"
#include "unwind/memory.h"

BULKY struct cache_entry rule_cache[1 << RULE_CACHE_BITS][2];

bool rules_read_code(const struct module *module, uintptr_t address, struct code_window *window)
{
	uintptr_t start = address - ARCH_CODE_WINDOW, page = address & ~(uintptr_t)4095;

	if (start >= module->code_start && start < address &&
	    address + ARCH_CODE_WINDOW <= module->code_end) {
		memcpy(window, (const void *)start, sizeof *window);
		return true;
	}
	if (memory_copy(window, start, sizeof *window))
		return true;
	/* At the edge of a mapping, what lies beyond reads as zeros. */
	uintptr_t from = most(start, page), to = least(address + ARCH_CODE_WINDOW, page + 4096);
	*window = (struct code_window){0};
	return to > from && memory_copy((uint8_t *)window + (from - start), from, to - from);
}

static bool fits(int64_t value, int bits)
{
	return value >= -((int64_t)1 << (bits - 1)) && value < (int64_t)1 << (bits - 1);
}

static bool to_slot(const struct cfi_row *row, int column, enum saved_kind expected, int *slot)
{
	*slot = row->kind[column] == SAVED_SAME ? 0 : row->number[column] / 8;
	if (row->kind[column] == SAVED_SAME)
		return expected == SAVED_AT_CFA;
	return row->kind[column] == expected && row->number[column] % 8 == 0 && fits(*slot, RULE_SLOT_BITS) &&
	       (*slot != 0 || expected == SAVED_AT_FP);
}

static union rule from_row(const struct cfi_row *row)
{
	bool realigned = row->cfa_kind == CFA_REALIGNED;
	int fp_slot, ra_slot;

	if (row->kind[ARCH_RA] == SAVED_UNDEFINED)
		return (union rule){.kind = RULE_OUTERMOST};
	if (row->cfa_kind == CFA_EXPRESSION ||
	    (row->cfa_register != ARCH_SP && row->cfa_register != ARCH_FP) || !fits(row->cfa_offset, 24) ||
	    row->kind[ARCH_SP] != SAVED_SAME ||
	    !to_slot(row, ARCH_FP, realigned ? SAVED_AT_FP : SAVED_AT_CFA, &fp_slot) ||
	    !to_slot(row, ARCH_RA, SAVED_AT_CFA, &ra_slot) || (!ARCH_HAS_LINK_REGISTER && ra_slot != -1))
		return (union rule){.kind = RULE_ALL_REGISTERS};
	return (union rule){
		.kind = realigned                      ? RULE_REALIGNED
	                : row->cfa_register == ARCH_SP ? RULE_FROM_SP
	                                               : RULE_FROM_FP,
		.cfa_offset = row->cfa_offset,
		.fp_slot = fp_slot,
		.ra_slot = ra_slot,
	};
}

static union rule from_code(const struct module *module, uintptr_t pc, bool interrupted)
{
	struct code_window window;
	struct arch_frame frame;
	struct cfi next;
	uintptr_t ignored;

	if (!rules_read_code(module, pc, &window))
		return (union rule){.kind = RULE_NOT_CODE};
	if (arch_code_is_sigreturn(code_at(&window)))
		return (union rule){.kind = RULE_SIGNAL};
	if (arch_code_frame(code_at(&window), interrupted, module->start != 0, &frame))
		return (union rule){.kind = RULE_GUESSED,
		                    .cfa_offset = frame.size,
		                    .fp_slot = frame.fp_slot / 8,
		                    .ra_slot = ARCH_HAS_LINK_REGISTER ? 0 : -1};
	if (!interrupted && eh_frame_find(&module->eh_frame, pc, &next) != CFI_NONE &&
	    next.function_start == pc &&
	    arch_code_call_before(code_at(&window), pc, &ignored) == ARCH_NO_CALL)
		return (union rule){.kind = RULE_COROUTINE};
	/* The loader's entry point, under which constructors run, has no unwind data. */
	return (union rule){.kind = !interrupted && module->bias == process.loader && module->start
	                                    ? RULE_OUTERMOST
	                                    : RULE_NO_DATA};
}

union rule rules_learn(uintptr_t address, bool interrupted, uint32_t epoch)
{
	unsigned index = modules_find(address);
	const struct module *module = &modules[index];
	struct cfi cfi;
	enum cfi_result found = eh_frame_find(&module->eh_frame, address, &cfi);
	union rule rule = {.kind = RULE_ALL_REGISTERS};

	if (found == CFI_NONE || cfi.signal_frame) {
		union rule seen = from_code(module, address + !interrupted, interrupted);

		rule = found == CFI_NONE || seen.kind == RULE_SIGNAL ? seen : rule;
	} else if (found == CFI_FOUND) {
		rule = from_row(&cfi.row);
	}
	rule.module = index;
	rule.permanent = module->permanent;

	/* What the code says of an interrupted instruction does not hold for a call that ends there. */
	if (rule.kind == RULE_NOT_CODE || (interrupted && found == CFI_NONE))
		return rule;
	uintptr_t block_start = address & -(uintptr_t)RULE_BLOCK;
	if (interrupted && rule.kind <= RULE_REALIGNED && cfi.row_start <= block_start &&
	    block_start + RULE_BLOCK <= cfi.row_end)
		address = rule_block(address);
	/* Most interrupted addresses are never seen again, so they do not push out a calling frame's rule. */
	if (interrupted)
		cache_put(&rule_bucket(address)[1], rule_key(address, epoch), rule.word);
	else
		cache_pair_put(rule_bucket(address), rule_key(address, epoch), rule.word);
	return rule;
}
