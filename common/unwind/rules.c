/* Boils a row of call frame information, or the look of the code, down to a rule. */
#include "common/unwind/rules.h"

#include <elf.h>

#include "common/unwind/tables.h"

BULKY struct cache_entry rule_cache[1 << RULE_CACHE_BITS][2];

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
	    (realigned && (row->cfa_register != ARCH_FP || row->cfa_addend)) ||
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

/* That code, under which constructors run, has no unwind data. */
static bool is_in_loaders_entry(const struct module *module, uintptr_t pc)
{
	const uintptr_t longest = 256;

	return module->is_loader && pc - module->entry < longest;
}

/* Nor has `_start` in a program that was linked against an old glibc, as conda-forge's long were. */
static bool is_in_programs_entry(const struct module *module, uintptr_t pc)
{
	const uintptr_t longest = 64;

	return module->is_program && !module->has_go_note && pc - module->entry < longest;
}

static union rule from_code(struct code_reader *reader, struct module *module, uintptr_t pc, bool interrupted)
{
	const uint8_t *code = code_at(reader, pc);
	struct cfi next;
	uintptr_t ignored;

	if (!code)
		return (union rule){.kind = RULE_NOT_CODE};
	if (arch_code_is_sigreturn(code))
		return (union rule){.kind = RULE_SIGNAL};
	bool follows_no_call = !interrupted && arch_code_call_before(code, pc, &ignored) == ARCH_NO_CALL;
	if (follows_no_call && tables_find(reader->space, module, pc, &next) != CFI_NONE &&
	    next.function_start == pc)
		return (union rule){.kind = RULE_COROUTINE};
	if (!interrupted && !follows_no_call &&
	    (is_in_loaders_entry(module, pc) || is_in_programs_entry(module, pc) ||
	     arch_code_ends_thread(code)))
		return (union rule){.kind = RULE_OUTERMOST};
	return (union rule){.kind = RULE_NO_DATA, .ra_slot = follows_no_call};
}

union rule rules_learn(struct code_reader *reader, uintptr_t address, bool interrupted, uint32_t epoch)
{
	const struct address_space *space = reader->space;
	unsigned index = space->find_module(space, address);
	struct module *module = &space->modules[index];
	struct cfi cfi;
	enum cfi_result found = tables_find(space, module, address, &cfi);
	union rule rule = {.kind = RULE_ALL_REGISTERS};

	if (found == CFI_NONE || cfi.signal_frame) {
		union rule seen = from_code(reader, module, address + !interrupted, interrupted);

		rule = found == CFI_NONE || seen.kind == RULE_SIGNAL ? seen : rule;
	} else if (found == CFI_FOUND) {
		rule = cfi.switches_stack ? (union rule){.kind = RULE_GO_SWITCH} : from_row(&cfi.row);
	}
	rule.module = index;
	rule.permanent = module->permanent;

	/* What the code says of an interrupted instruction does not hold for a call that ends there. And a
	 * library that vanishes while it is read seems to have no unwind data. */
	if (rule.kind == RULE_NOT_CODE || (interrupted && found == CFI_NONE) ||
	    (!space->plain_tables && !rule.permanent))
		return rule;
	uintptr_t block_start = address & -(uintptr_t)RULE_BLOCK;
	if (interrupted && rule.kind <= RULE_REALIGNED && cfi.row_start <= block_start &&
	    block_start + RULE_BLOCK <= cfi.row_end)
		address = rule_block(address);
	/* Most interrupted addresses are never seen again, so they do not push out a calling frame's rule. */
	if (interrupted)
		cache_put(&rule_bucket(space, address)[1], rule_key(address, epoch), rule.word);
	else
		cache_pair_put(rule_bucket(space, address), rule_key(address, epoch), rule.word);
	return rule;
}
