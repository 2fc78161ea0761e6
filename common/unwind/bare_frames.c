/* A step counts as proved on two pieces of evidence that agree, and as a guess on one.
 *
 * Nearly always the code can be followed to a return, which says where the return address is; the word there
 * must then follow a call that can lead to this code. Failing that the stack is searched. The cheapest way is
 * tried first, and what it finds is kept.
 */
#include "common/unwind/bare_frames.h"

#include "common/unwind/rules.h"
#include "common/unwind/stack_search.h"

#define GUESS_USES 13
#define DEAR_EFFORT 400
#define NEIGHBOUR_BYTES 256
#define LARGEST_STRETCH 8192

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

static bool was_confirmed(const struct inquiry *inquiry, const struct lead *lead)
{
	uint64_t key = inquiry_key(inquiry, ~lead->caller.pc), yes;

	return cache_pair_get(rule_bucket(inquiry->space, key), key, &yes);
}

static void remember_confirmed(const struct inquiry *inquiry, const struct lead *lead)
{
	uint64_t key = inquiry_key(inquiry, ~lead->caller.pc);

	cache_put(&rule_bucket(inquiry->space, key)[1], key, true);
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
	    space->is_code(space, registers->pc, true) != CODE_YES || inquiry_may_return_by_register(inquiry))
		return false;
	for (uintptr_t slot = sp; slot <= fp; slot += sizeof slot)
		if (!memory_word(inquiry->step->memory, slot, &word) || inquiry_may_be_code(inquiry, word))
			return false;
	lead->found = frame_record;
	if (!inquiry_follow(inquiry, lead))
		return false;
	return space->find_module(space, lead->caller.pc - 1)
	               ? inquiry_confirms(inquiry, lead)
	               : space->is_code(space, lead->caller.pc, true) == CODE_YES;
}

static bool is_read_and_confirmed(struct inquiry *inquiry, struct lead *lead)
{
	inquiry_row_ahead(inquiry, JUMP_ENDS_PATH, &lead->found);
	if (!inquiry_follow(inquiry, lead) ||
	    !(was_confirmed(inquiry, lead) || inquiry_confirms(inquiry, lead)))
		return false;
	remember_confirmed(inquiry, lead);
	return true;
}

static void remember(const struct inquiry *inquiry, const struct lead *lead)
{
	row_cache_put(inquiry->space->rows, inquiry_key(inquiry, JUMP_ENDS_PATH), &lead->found);
	remember_confirmed(inquiry, lead);
}

/* Whether the row that was kept leads to a caller that it has led to before. */
static bool recall(const struct inquiry *inquiry, struct lead *lead)
{
	return row_cache_get(inquiry->space->rows, inquiry_key(inquiry, JUMP_ENDS_PATH), &lead->found) &&
	       inquiry_follow(inquiry, lead) && was_confirmed(inquiry, lead);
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
	    (lead->found.state == ROW_RECORD && inquiry_may_return_by_register(inquiry)) ||
	    (lead->found.state == ROW_GUESSED && is_time_to_doubt(inquiry)))
		return false;
	for (uintptr_t slot = sp;
	     slot < least(sp + 2 * sizeof slot, lead->caller.value[ARCH_SP] - sizeof slot);
	     slot += sizeof slot)
		if (!memory_word(inquiry->step->memory, slot, &word) || inquiry_may_be_code(inquiry, word))
			return false;
	return true;
}

static enum outcome work_out(struct inquiry inquiry, struct lead *lead)
{
	lead->result = STEP_NO_RULE;
	if (inquiry_is_spent(&inquiry) || !key_by_bytes(&inquiry))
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

	if (inquiry_is_spent(&inquiry) || !key_by_bytes(&inquiry))
		return STEP_NO_RULE;
	inquiry_row_ahead(&inquiry, JUMP_ENDS_PATH, &lead.found);
	return inquiry_follow(&inquiry, &lead) ? take(&inquiry, &lead, false, registers) : lead.result;
}
