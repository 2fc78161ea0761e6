/* A step counts as proved on two pieces of evidence that agree, and as a guess on one.
 *
 * Nearly always the code can be followed to a return, which says where the return address is; the word there
 * must then follow a call that can lead to this code. Failing that the stack is searched. It is full of old
 * return addresses, so one is believed only if the function that it calls builds a frame of just that size on
 * its way here; or if it is the first, and lies where a bolder reading of the code or the frame pointer says.
 */
#include "common/unwind/bare_frames.h"

#include "common/unwind/effects.h"
#include "common/unwind/row_cache.h"
#include "common/unwind/rules.h"

#define SEARCH_WORDS 1024
/* Each word that points outside the modules costs a system call to look at. */
#define SEARCH_READS 64
#define ENTRY_INSTRUCTIONS 3000
#define LONGEST_STUB 24
/* Some milliseconds. What was learned is kept, so the next walk gets further. */
#define MOST_EFFORT 150000
/* A JIT's code grows within one reserved range. */
#define CODE_NEIGHBOURHOOD (128 << 20)
#define GUESS_USES 13
#define DEAR_EFFORT 400
#define NEIGHBOUR_BYTES 256
#define LARGEST_STRETCH 8192
#define LOWEST_CODE 0x10000

struct inquiry {
	struct bare_step *step;
	const struct address_space *space;
	const struct registers *registers;
	uint64_t key; /* of this place in this code */
	unsigned reads;
	bool generated; /* in no module, or in one's data */
};

/* What a word on the stack may be. */
enum verdict {
	NO_RETURN_ADDRESS,
	FOLLOWS_NO_CALL,
	CANNOT_LEAD_HERE,
	MAY_LEAD_HERE,
	LEADS_HERE,
};

struct suspect {
	uintptr_t address, callee;
	const struct module *module;
	enum verdict verdict;
};

static struct inquiry begin(struct bare_step *step, const struct registers *registers)
{
	uint64_t key = mix(mix(step->module->id * 2ULL + registers->interrupted + 1) ^ registers->pc);

	return (struct inquiry){
		step,      step->reader->space,
		registers, key,
		0,         !module_has_code_before(step->module, registers_address(registers) + 1)};
}

/* Generated code is replaced without notice, so what is learned of it is kept under its bytes. */
static bool key_by_bytes(struct inquiry *inquiry)
{
	if (!inquiry->generated)
		return true;
	const uint8_t *code = code_at(inquiry->step->reader, inquiry->registers->pc);
	for (int at = -ARCH_CODE_WINDOW; code && at < ARCH_CODE_WINDOW; at += sizeof inquiry->key)
		inquiry->key = mix(inquiry->key ^ *(const memory_any_word *)(code + at));
	return code != NULL;
}

static bool is_spent(const struct inquiry *inquiry)
{
	return inquiry->step->reader->effort > MOST_EFFORT;
}

static uint64_t key_for(const struct inquiry *inquiry, uint64_t question)
{
	return mix(inquiry->key + question);
}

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

static void row_ahead(const struct inquiry *inquiry, enum jump_reading jumps, union cached_row *found)
{
	if (row_cache_get(inquiry->space->rows, key_for(inquiry, jumps), found))
		return;
	read_ahead(inquiry, jumps, found);
	row_cache_put(inquiry->space->rows, key_for(inquiry, jumps), found);
}

/* Also gives the row here, if `found` is not NULL and the way from the callee's entry shows one. */
__attribute__((noinline)) static enum verdict read_from_entry(const struct inquiry *inquiry, uintptr_t callee,
                                                              union cached_row *found)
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
	uint64_t key = key_for(inquiry, callee), verdict;
	struct cache_entry *bucket = rule_bucket(inquiry->space, key);

	if (!cache_pair_get(bucket, key, &verdict)) {
		verdict = read_from_entry(inquiry, callee, NULL);
		cache_put(&bucket[1], key, verdict);
	}
	return verdict;
}

static struct suspect examine(struct inquiry *inquiry, uintptr_t word)
{
	const struct address_space *space = inquiry->space;
	struct suspect suspect = {.address = arch_strip_return_address(word), .module = space->modules};
	uintptr_t address = suspect.address;

	if (address < LOWEST_CODE || address >> 48 || memory_is_plain(inquiry->step->memory, address))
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

static const union cached_row frame_record = {
	.row = {.cfa_kind = CFA_REGISTER,
                .cfa_register = ARCH_FP,
                .cfa_offset = 16,
                .kind = {[ARCH_FP] = SAVED_AT_CFA, [ARCH_RA] = SAVED_AT_CFA},
                .number = {[ARCH_FP] = -16, [ARCH_RA] = -8}},
	.state = ROW_RECORD,
};

/* A row, and where it leads from the frame in question. */
struct lead {
	union cached_row found;
	struct registers caller;
	enum step result;
};

/* Java's interpreter stretches its caller's frame to hold arguments and locals, so that compiled code would
 * not find its own return address. Under the frame record it keeps the stack pointer to give back, and then
 * its own during a call, or 0. */
static void undo_stretching(const struct inquiry *inquiry, struct registers *caller)
{
	uintptr_t sp = inquiry->registers->value[ARCH_SP], fp = inquiry->registers->value[ARCH_FP], given,
		  own;

	if (memory_word(inquiry->step->memory, fp - 8, &given) && given % 8 == 0 &&
	    given - caller->value[ARCH_SP] <= LARGEST_STRETCH &&
	    memory_word(inquiry->step->memory, fp - 16, &own) &&
	    (!own || (own >= sp - LARGEST_STRETCH && own < fp) || -own < LARGEST_STRETCH) &&
	    !inquiry->space->find_module(inquiry->space, caller->pc - 1))
		caller->value[ARCH_SP] = given;
}

static bool follow(const struct inquiry *inquiry, struct lead *lead)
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

static bool lands_on(const struct lead *lead, const struct suspect *suspect, uintptr_t slot)
{
	return lead->result == STEP_DONE && lead->caller.pc == suspect->address &&
	       (ARCH_HAS_LINK_REGISTER || lead->caller.value[ARCH_SP] == slot + sizeof slot);
}

static enum step take(const struct inquiry *inquiry, const struct lead *lead, bool guessed,
                      struct registers *registers)
{
	inquiry->step->guessed = guessed;
	inquiry->step->by_record = lead->found.state == ROW_RECORD;
	inquiry->step->by_frame_pointer = lead->found.row.cfa_register == ARCH_FP;
	struct registers caller = lead->caller;
	if (inquiry->step->by_frame_pointer && !inquiry->step->module->id)
		undo_stretching(inquiry, &caller);
	*registers = caller;
	return STEP_DONE;
}

static enum code_answer is_code(const struct inquiry *inquiry, const struct suspect *suspect)
{
	return suspect->module->id ? CODE_YES
	                           : inquiry->space->is_code(inquiry->space, suspect->address, true);
}

/* An interpreter that is itself generated pushes return addresses of its own making. */
static bool is_made_by_interpreter(const struct inquiry *inquiry, const struct suspect *suspect)
{
	return suspect->verdict == FOLLOWS_NO_CALL && !suspect->module->id && !inquiry->step->module->id &&
	       is_code(inquiry, suspect) == CODE_YES;
}

static bool is_confirmed(struct inquiry *inquiry, const struct lead *lead)
{
	struct suspect suspect = examine(inquiry, lead->caller.pc);

	if (suspect.verdict >= MAY_LEAD_HERE || is_made_by_interpreter(inquiry, &suspect))
		return true;
	return suspect.verdict == FOLLOWS_NO_CALL && suspect.module->id &&
	       rules_learn(inquiry->step->reader, suspect.address - 1, false, inquiry->step->epoch).kind ==
	               RULE_COROUTINE;
}

/* While Java's interpreter builds a frame or takes it down, the return address is in a register. */
static bool may_return_by_register(const struct inquiry *inquiry)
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

enum { LEAD_SWITCH, LEAD_TAIL_CALL, LEAD_RECORD, LEADS };

struct stack_search {
	struct lead leads[LEADS], from_entry, first;
	const struct lead *guess;
	bool passed_one; /* a word has been passed that may well be the return address */
};

/* A word under the return address that points further up the stack is most likely the frame pointer. */
static void lead_to_slot(const struct inquiry *inquiry, uintptr_t slot, struct lead *lead)
{
	uintptr_t size = slot - inquiry->registers->value[ARCH_SP], below;
	struct cfi_row *row = &lead->found.row;

	lead->found = frame_record;
	lead->found.state = ROW_GUESSED;
	row->cfa_register = ARCH_SP;
	row->cfa_offset = (int32_t)(size + sizeof slot);
	if (!size || !memory_word(inquiry->step->memory, slot - sizeof slot, &below) ||
	    below - slot > LARGEST_FRAME)
		row->kind[ARCH_FP] = SAVED_SAME;
	follow(inquiry, lead);
}

/* Returns the lead that this word proves, if any. */
static const struct lead *weigh(struct inquiry *inquiry, struct stack_search *search, uintptr_t word,
                                uintptr_t slot)
{
	struct suspect suspect = examine(inquiry, word);

	if (suspect.verdict == LEADS_HERE) {
		search->from_entry.found = (union cached_row){0};
		read_from_entry(inquiry, suspect.callee, &search->from_entry.found);
		if (follow(inquiry, &search->from_entry))
			return lands_on(&search->from_entry, &suspect, slot) ? &search->from_entry : NULL;
	}
	if (suspect.verdict < MAY_LEAD_HERE && !(lands_on(&search->leads[LEAD_RECORD], &suspect, slot) &&
	                                         is_made_by_interpreter(inquiry, &suspect)))
		return NULL;
	enum code_answer code = is_code(inquiry, &suspect);
	if (code == CODE_NO)
		return NULL;

	for (const struct lead *lead = search->leads + LEADS; lead-- > search->leads;) {
		if (lands_on(lead, &suspect, slot) && !search->passed_one && code == CODE_YES)
			return lead;
		if (lands_on(lead, &suspect, slot) && !search->guess)
			search->guess = lead;
	}
	if (!search->passed_one && code == CODE_YES && !ARCH_HAS_LINK_REGISTER)
		lead_to_slot(inquiry, slot, &search->first);
	search->passed_one = true;
	return NULL;
}

enum outcome { FOUND_NOTHING, FOUND_GUESS, FOUND_PROOF };

/* `lead` comes as the one that was refuted, and leaves as the best. */
__attribute__((noinline)) static enum outcome search_stack(struct inquiry *inquiry, struct lead *lead)
{
	const struct registers *registers = inquiry->registers;
	struct stack_search search = {.first.result = STEP_NO_RULE,
	                              .passed_one = inquiry->step->search == SEARCH_WARILY ||
	                                            may_return_by_register(inquiry)};
	const struct lead *proved = NULL;
	uintptr_t slot = registers->value[ARCH_SP], end = slot + SEARCH_WORDS * sizeof slot, word;

	row_ahead(inquiry, JUMP_FALLS_ON, &search.leads[LEAD_SWITCH].found);
	row_ahead(inquiry, JUMP_RETURNS, &search.leads[LEAD_TAIL_CALL].found);
	search.leads[LEAD_RECORD].found = frame_record;
	for (int i = 0; i < LEADS; i++)
		follow(inquiry, &search.leads[i]);

	if (ARCH_HAS_LINK_REGISTER && registers->interrupted && registers_know(registers, ARCH_RA))
		proved = weigh(inquiry, &search, registers->value[ARCH_RA], 0);
	for (; !proved && !search.guess && slot < end && memory_word(inquiry->step->memory, slot, &word);
	     slot += sizeof slot) {
		if (is_spent(inquiry))
			return FOUND_NOTHING;
		search.passed_one |= inquiry->reads > SEARCH_READS;
		proved = weigh(inquiry, &search, word, slot);
	}
	if (proved) {
		row_cache_put(inquiry->space->rows, key_for(inquiry, JUMP_ENDS_PATH), &proved->found);
		*lead = *proved;
		return FOUND_PROOF;
	}

	/* A frame may be too large to search, and an exception's landing pad is reached by no path. */
	const struct lead *const others[] = {lead, &search.leads[LEAD_SWITCH], &search.leads[LEAD_RECORD]};
	for (size_t i = 0; i < COUNT_OF(others) && !search.guess; i++) {
		inquiry->reads = 0;
		struct suspect suspect =
			examine(inquiry, others[i]->result == STEP_DONE ? others[i]->caller.pc : 0);

		if (suspect.verdict >= (i ? MAY_LEAD_HERE : FOLLOWS_NO_CALL) &&
		    is_code(inquiry, &suspect) != CODE_NO)
			search.guess = others[i];
	}
	if (!search.guess && search.first.result == STEP_DONE)
		search.guess = &search.first;
	inquiry->step->nothing_above = !search.passed_one;
	if (!search.guess)
		return FOUND_NOTHING;
	*lead = *search.guess;
	return FOUND_GUESS;
}

static bool was_confirmed(const struct inquiry *inquiry, const struct lead *lead)
{
	uint64_t key = key_for(inquiry, ~lead->caller.pc), yes;

	return cache_pair_get(rule_bucket(inquiry->space, key), key, &yes);
}

static void remember_confirmed(const struct inquiry *inquiry, const struct lead *lead)
{
	uint64_t key = key_for(inquiry, ~lead->caller.pc);

	cache_put(&rule_bucket(inquiry->space, key)[1], key, true);
}

/* Errs towards yes, and makes no system call. */
static bool may_be_code(const struct inquiry *inquiry, uintptr_t word)
{
	const struct address_space *space = inquiry->space;
	uintptr_t address = arch_strip_return_address(word);

	if (address < LOWEST_CODE || address >> 48 || memory_is_plain(inquiry->step->memory, address))
		return false;
	if (space->is_code(space, address, false) == CODE_YES)
		return true;
	const struct module *module = &space->modules[space->find_module(space, address - 1)];
	return module->id ? module_has_code_before(module, address)
	                  : address - inquiry->registers->pc + CODE_NEIGHBOURHOOD < 2 * CODE_NEIGHBOURHOOD;
}

/* Most JITs keep a frame pointer, and their code is too plentiful to be read at every new address. If nothing
 * under the frame record can be a return address, the record is this frame's. */
static bool is_record_own(struct inquiry *inquiry, struct lead *lead)
{
	const struct address_space *space = inquiry->space;
	const struct registers *registers = inquiry->registers;
	uintptr_t sp = registers->value[ARCH_SP], fp = registers->value[ARCH_FP], word;

	if ((ARCH_HAS_LINK_REGISTER && registers->interrupted) || !registers_know(registers, ARCH_FP) ||
	    fp % 8 || fp - sp > SEARCH_WORDS * sizeof word ||
	    space->is_code(space, registers->pc, true) != CODE_YES || may_return_by_register(inquiry))
		return false;
	for (uintptr_t slot = sp; slot <= fp; slot += sizeof slot)
		if (!memory_word(inquiry->step->memory, slot, &word) || may_be_code(inquiry, word))
			return false;
	lead->found = frame_record;
	if (!follow(inquiry, lead))
		return false;
	return space->find_module(space, lead->caller.pc - 1)
	               ? is_confirmed(inquiry, lead)
	               : space->is_code(space, lead->caller.pc, true) == CODE_YES;
}

static bool is_read_and_confirmed(struct inquiry *inquiry, struct lead *lead)
{
	row_ahead(inquiry, JUMP_ENDS_PATH, &lead->found);
	if (!follow(inquiry, lead) || !(was_confirmed(inquiry, lead) || is_confirmed(inquiry, lead)))
		return false;
	remember_confirmed(inquiry, lead);
	return true;
}

static void remember(const struct inquiry *inquiry, const struct lead *lead)
{
	row_cache_put(inquiry->space->rows, key_for(inquiry, JUMP_ENDS_PATH), &lead->found);
	remember_confirmed(inquiry, lead);
}

/* Whether the row that was kept leads to a caller that it has led to before. */
static bool recall(const struct inquiry *inquiry, struct lead *lead)
{
	return row_cache_get(inquiry->space->rows, key_for(inquiry, JUMP_ENDS_PATH), &lead->found) &&
	       follow(inquiry, lead) && was_confirmed(inquiry, lead);
}

/* A guess is dearer to make than a proof, so it is kept too. What stood in a proof's way may pass. */
static bool is_time_to_doubt(const struct inquiry *inquiry)
{
	return add_atomic(inquiry->space->rows->guesses_recalled, 1) % GUESS_USES == 0;
}

/* A long function is dear to read and is interrupted at ever new addresses, so what was found at one serves
 * its neighbours. */
static struct inquiry of_neighbours(struct inquiry inquiry)
{
	inquiry.key = mix(~(inquiry.registers->pc / NEIGHBOUR_BYTES));
	return inquiry;
}

static void tell_neighbours(const struct inquiry *inquiry, struct lead lead, enum outcome outcome)
{
	const struct inquiry neighbours = of_neighbours(*inquiry);
	struct cfi_row *row = &lead.found.row;

	if (row->cfa_kind != CFA_REGISTER || (row->cfa_register != ARCH_SP && row->cfa_register != ARCH_FP) ||
	    row->kind[ARCH_RA] != SAVED_AT_CFA ||
	    (row->kind[ARCH_FP] != SAVED_AT_CFA && outcome == FOUND_PROOF))
		return;
	for (int i = 0; i < ARCH_REGISTERS; i++)
		if (i != ARCH_SP && i != ARCH_FP && i != ARCH_RA)
			row->kind[i] = SAVED_UNDEFINED;
	lead.found.state = outcome == FOUND_PROOF ? lead.found.state : ROW_GUESSED;
	remember(&neighbours, &lead);
}

/* Not while the frame is being built or taken down, when the return address is at the stack's top. */
static bool ask_neighbours(const struct inquiry *inquiry, struct lead *lead)
{
	const struct inquiry neighbours = of_neighbours(*inquiry);
	uintptr_t sp = inquiry->registers->value[ARCH_SP], word;

	if (!recall(&neighbours, lead) ||
	    (lead->found.state == ROW_RECORD && may_return_by_register(inquiry)) ||
	    (lead->found.state == ROW_GUESSED && is_time_to_doubt(inquiry)))
		return false;
	for (uintptr_t slot = sp;
	     slot < least(sp + 2 * sizeof slot, lead->caller.value[ARCH_SP] - sizeof slot);
	     slot += sizeof slot)
		if (!memory_word(inquiry->step->memory, slot, &word) || may_be_code(inquiry, word))
			return false;
	return true;
}

static enum outcome work_out(struct inquiry inquiry, struct lead *lead)
{
	lead->result = STEP_NO_RULE;
	if (is_spent(&inquiry) || !key_by_bytes(&inquiry))
		return FOUND_NOTHING;
	if (is_read_and_confirmed(&inquiry, lead))
		return FOUND_PROOF;
	if ((lead->result == STEP_NO_REGISTER && !inquiry.step->last_try) ||
	    inquiry.step->search == SEARCH_NEVER)
		return FOUND_NOTHING;

	struct inquiry guesses = inquiry;
	struct lead guess;
	guesses.key = mix(~inquiry.key + registers_know(inquiry.registers, ARCH_FP));
	if (recall(&guesses, &guess) && !is_time_to_doubt(&inquiry)) {
		*lead = guess;
		return FOUND_GUESS;
	}
	enum outcome outcome = search_stack(&inquiry, lead);
	if (outcome == FOUND_GUESS)
		remember(&guesses, lead);
	return outcome;
}

enum step step_by_code(struct bare_step *step, struct registers *registers)
{
	struct inquiry inquiry = begin(step, registers);
	bool generated = inquiry.generated, is_leaf = registers->interrupted;
	bool has_neighbours = generated && is_leaf && !ARCH_HAS_LINK_REGISTER;
	unsigned effort = step->reader->effort;
	struct lead lead;

	/* Generated code is not read again either. What took its place would have to end a call at the same
	 * address, and have the old caller in the old place. */
	if (!(generated && is_leaf) && recall(&inquiry, &lead))
		return take(&inquiry, &lead, false, registers);
	enum outcome outcome = FOUND_PROOF;
	if (!generated || step->search != SEARCH_FREELY || !is_record_own(&inquiry, &lead)) {
		if (has_neighbours && ask_neighbours(&inquiry, &lead))
			return take(&inquiry, &lead, lead.found.state == ROW_GUESSED, registers);
		outcome = work_out(inquiry, &lead);
	}
	if (outcome == FOUND_NOTHING)
		return lead.result == STEP_NO_REGISTER && !step->last_try ? STEP_NO_REGISTER : STEP_NO_RULE;
	if (generated && !is_leaf && outcome == FOUND_PROOF)
		remember(&inquiry, &lead);
	if (has_neighbours && step->reader->effort - effort > DEAR_EFFORT)
		tell_neighbours(&inquiry, lead, outcome);
	return take(&inquiry, &lead, outcome == FOUND_GUESS, registers);
}

enum step step_by_code_again(struct bare_step *step, struct registers *registers)
{
	struct inquiry inquiry = begin(step, registers);
	struct lead lead;

	if (is_spent(&inquiry) || !key_by_bytes(&inquiry))
		return STEP_NO_RULE;
	row_ahead(&inquiry, JUMP_ENDS_PATH, &lead.found);
	return follow(&inquiry, &lead) ? take(&inquiry, &lead, false, registers) : lead.result;
}
