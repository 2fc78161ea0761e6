#include "common/unwind/inquiry.h"

#include "common/unwind/effects.h"
#include "common/unwind/rules.h"

#define ENTRY_INSTRUCTIONS 3000
#define LONGEST_STUB 24
/* A JIT's code grows within one reserved range. */
#define CODE_NEIGHBOURHOOD (128 << 20)
#define LOWEST_CODE 0x10000

__attribute__((noinline)) static void read_ahead(const struct inquiry *inquiry, enum jump_reading jumps,
                                                 union cached_row *found)
{
	struct path_search search;
	bool doubtful;

	*found = (union cached_row){0};
	path_search_start(&search, inquiry->step->reader, inquiry->registers->pc, 0);
	search.jumps = jumps;
	for (int tries = 0; tries < 6 && !found->state && path_search_next(&search); tries++)
		if (effects_row_from_exit(&search, !inquiry->registers->interrupted, &found->row,
		                          &doubtful) &&
		    (!doubtful || jumps != JUMP_ENDS_PATH))
			found->state = ROW_EXACT;
}

void inquiry_row_ahead(const struct inquiry *inquiry, enum jump_reading jumps, union cached_row *found)
{
	if (row_cache_get(inquiry->space->rows, inquiry_key(inquiry, jumps), found))
		return;
	read_ahead(inquiry, jumps, found);
	row_cache_put(inquiry->space->rows, inquiry_key(inquiry, jumps), found);
}

__attribute__((noinline)) enum verdict inquiry_read_from_entry(const struct inquiry *inquiry,
                                                               uintptr_t callee, union cached_row *found)
{
	struct path_search search;

	if (inquiry->registers->pc - callee >= LONGEST_STUB)
		callee = code_past_stub(inquiry->step->reader, callee);
	path_search_start(&search, inquiry->step->reader, callee, inquiry->registers->pc);
	search.fuel = ENTRY_INSTRUCTIONS;
	if (!path_search_next(&search))
		return search.partial ? MAY_LEAD_HERE : CANNOT_LEAD_HERE;
	if (found && effects_row_from_entry(&search, &found->row))
		found->state = ROW_EXACT;
	return LEADS_HERE;
}

static enum verdict judge_callee(const struct inquiry *inquiry, uintptr_t callee)
{
	uint64_t key = inquiry_key(inquiry, callee), verdict;
	struct cache_entry *bucket = rule_bucket(inquiry->space, key);

	if (!cache_pair_get(bucket, key, &verdict)) {
		verdict = inquiry_read_from_entry(inquiry, callee, NULL);
		cache_put(&bucket[1], key, verdict);
	}
	return verdict;
}

static bool cannot_be_code(const struct inquiry *inquiry, uintptr_t address)
{
	return address < LOWEST_CODE || address >> 48 || memory_is_plain(inquiry->step->memory, address);
}

struct suspect inquiry_examine(struct inquiry *inquiry, uintptr_t word)
{
	const struct address_space *space = inquiry->space;
	struct suspect suspect = {.address = arch_strip_return_address(word), .module = space->modules};
	uintptr_t address = suspect.address;

	if (cannot_be_code(inquiry, address))
		return suspect;
	suspect.module += space->find_module(space, address - 1);
	if (suspect.module->id && !module_has_code_before(suspect.module, address)) {
		if (space->is_code(space, address, false) != CODE_YES)
			return suspect;
		suspect.module = space->modules;
	}
	if (!suspect.module->id && inquiry->reads++ > SEARCH_READS)
		return suspect;
	const uint8_t *code = code_at(inquiry->step->reader, address);
	if (!code) { /* it may be there to run, and not to read */
		if (suspect.module->id || space->is_code(space, address, false) == CODE_YES)
			suspect.verdict = MAY_LEAD_HERE;
		return suspect;
	}

	bool computed = arch_code_follows_computed_call(code) || arch_code_is_sigreturn(code);
	uintptr_t slot = arch_code_call_slot(code, address);
	suspect.verdict = computed ? MAY_LEAD_HERE : FOLLOWS_NO_CALL;
	if (arch_code_call_before(code, address, &suspect.callee) == ARCH_DIRECT_CALL)
		/* A JIT redirects calls that are still in progress. */
		suspect.verdict =
			most(suspect.verdict,
		             suspect.module->id ? judge_callee(inquiry, suspect.callee) : MAY_LEAD_HERE);
	else if (slot && suspect.module->id &&
	         space->copy(space, &suspect.callee, slot, sizeof suspect.callee))
		suspect.verdict = most(MAY_LEAD_HERE, judge_callee(inquiry, suspect.callee));
	return suspect;
}

const union cached_row frame_record = {
	.row = {.cfa_kind = CFA_REGISTER,
                .cfa_register = ARCH_FP,
                .cfa_offset = 16,
                .kind = {[ARCH_FP] = SAVED_AT_CFA, [ARCH_RA] = SAVED_AT_CFA},
                .number = {[ARCH_FP] = -16, [ARCH_RA] = -8}},
	.state = ROW_RECORD,
};

bool inquiry_follow(const struct inquiry *inquiry, struct lead *lead)
{
	const struct registers *callee = inquiry->registers;

	lead->caller = *callee;
	lead->result = lead->found.state ? step_by_row(&lead->caller, &lead->found.row, inquiry->step->memory)
	                                 : STEP_NO_RULE;
	/* Only a frame that keeps its return address in a register can be empty. */
	bool may_be_empty = ARCH_HAS_LINK_REGISTER && callee->interrupted;
	if (lead->result == STEP_DONE &&
	    lead->caller.value[ARCH_SP] - callee->value[ARCH_SP] - !may_be_empty > LARGEST_FRAME)
		lead->result = STEP_NO_RULE;
	if (lead->found.state != ROW_EXACT)
		lead->caller.known &= 1u << ARCH_SP | 1u << ARCH_FP;
	return lead->result == STEP_DONE;
}

enum code_answer inquiry_is_code(const struct inquiry *inquiry, const struct suspect *suspect)
{
	return suspect->module->id ? CODE_YES
	                           : inquiry->space->is_code(inquiry->space, suspect->address, true);
}

bool inquiry_is_made_by_interpreter(const struct inquiry *inquiry, const struct suspect *suspect)
{
	return suspect->verdict == FOLLOWS_NO_CALL && !suspect->module->id && !inquiry->step->module->id &&
	       inquiry_is_code(inquiry, suspect) == CODE_YES;
}

bool inquiry_confirms(struct inquiry *inquiry, const struct lead *lead)
{
	struct suspect suspect = inquiry_examine(inquiry, lead->caller.pc);

	if (suspect.verdict >= MAY_LEAD_HERE || inquiry_is_made_by_interpreter(inquiry, &suspect))
		return true;
	return suspect.verdict == FOLLOWS_NO_CALL && suspect.module->id &&
	       rules_learn(inquiry->step->reader, suspect.address - 1, false, inquiry->step->epoch).kind ==
	               RULE_COROUTINE;
}

bool inquiry_may_return_by_register(const struct inquiry *inquiry)
{
	const struct address_space *space = inquiry->space;
	const struct registers *registers = inquiry->registers;

	for (int i = 0; inquiry->generated && registers->interrupted && i < ARCH_RA; i++)
		if (registers_know(registers, i) &&
		    space->is_code(space, registers->value[i], false) == CODE_YES &&
		    !space->find_module(space, registers->value[i]))
			return true;
	return false;
}

bool inquiry_may_be_code(const struct inquiry *inquiry, uintptr_t word)
{
	const struct address_space *space = inquiry->space;
	uintptr_t address = arch_strip_return_address(word);

	if (cannot_be_code(inquiry, address))
		return false;
	if (space->is_code(space, address, false) == CODE_YES)
		return true;
	const struct module *module = &space->modules[space->find_module(space, address - 1)];
	return module->id ? module_has_code_before(module, address)
	                  : address - inquiry->registers->pc + CODE_NEIGHBOURHOOD < 2 * CODE_NEIGHBOURHOOD;
}
