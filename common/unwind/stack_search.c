/* The stack is full of old return addresses, so one is believed only if the function that it calls builds a
 * frame of just that size on its way here; or if it is the first, and lies where a bolder reading of the code
 * or the frame pointer says. */
#include "common/unwind/stack_search.h"

enum { LEAD_SWITCH, LEAD_TAIL_CALL, LEAD_RECORD, LEADS };

struct stack_search {
	struct lead leads[LEADS], from_entry, first;
	const struct lead *guess;
	bool passed_one; /* a word has been passed that may well be the return address */
};

static bool lands_on(const struct lead *lead, const struct suspect *suspect, uintptr_t slot)
{
	return lead->result == STEP_DONE && lead->caller.pc == suspect->address &&
	       (ARCH_HAS_LINK_REGISTER || lead->caller.value[ARCH_SP] == slot + sizeof slot);
}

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
	inquiry_follow(inquiry, lead);
}

/* Returns the lead that this word proves, if any. */
static const struct lead *weigh(struct inquiry *inquiry, struct stack_search *search, uintptr_t word,
                                uintptr_t slot)
{
	struct suspect suspect = inquiry_examine(inquiry, word);

	if (suspect.verdict == LEADS_HERE) {
		search->from_entry.found = (union cached_row){0};
		inquiry_read_from_entry(inquiry, suspect.callee, &search->from_entry.found);
		if (inquiry_follow(inquiry, &search->from_entry))
			return lands_on(&search->from_entry, &suspect, slot) ? &search->from_entry : NULL;
	}
	if (suspect.verdict < MAY_LEAD_HERE && !(lands_on(&search->leads[LEAD_RECORD], &suspect, slot) &&
	                                         inquiry_is_made_by_interpreter(inquiry, &suspect)))
		return NULL;
	enum code_answer code = inquiry_is_code(inquiry, &suspect);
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

__attribute__((noinline)) enum outcome search_stack(struct inquiry *inquiry, struct lead *lead)
{
	const struct registers *registers = inquiry->registers;
	struct stack_search search = {.first.result = STEP_NO_RULE,
	                              .passed_one = inquiry->step->search == SEARCH_WARILY ||
	                                            inquiry_may_return_by_register(inquiry)};
	const struct lead *proved = NULL;
	uintptr_t slot = registers->value[ARCH_SP], end = slot + SEARCH_WORDS * sizeof slot, word;

	inquiry_row_ahead(inquiry, JUMP_FALLS_ON, &search.leads[LEAD_SWITCH].found);
	inquiry_row_ahead(inquiry, JUMP_RETURNS, &search.leads[LEAD_TAIL_CALL].found);
	search.leads[LEAD_RECORD].found = frame_record;
	for (int i = 0; i < LEADS; i++)
		inquiry_follow(inquiry, &search.leads[i]);

	if (ARCH_HAS_LINK_REGISTER && registers->interrupted && registers_know(registers, ARCH_RA))
		proved = weigh(inquiry, &search, registers->value[ARCH_RA], 0);
	for (; !proved && !search.guess && slot < end && memory_word(inquiry->step->memory, slot, &word);
	     slot += sizeof slot) {
		if (inquiry_is_spent(inquiry))
			return FOUND_NOTHING;
		search.passed_one |= inquiry->reads > SEARCH_READS;
		proved = weigh(inquiry, &search, word, slot);
	}
	if (proved) {
		row_cache_put(inquiry->space->rows, inquiry_key(inquiry, JUMP_ENDS_PATH), &proved->found);
		*lead = *proved;
		return FOUND_PROOF;
	}

	/* A frame may be too large to search, and an exception's landing pad is reached by no path. */
	const struct lead *const others[] = {lead, &search.leads[LEAD_SWITCH], &search.leads[LEAD_RECORD]};
	for (size_t i = 0; i < COUNT_OF(others) && !search.guess; i++) {
		inquiry->reads = 0;
		struct suspect suspect =
			inquiry_examine(inquiry, others[i]->result == STEP_DONE ? others[i]->caller.pc : 0);

		if (suspect.verdict >= (i ? MAY_LEAD_HERE : FOLLOWS_NO_CALL) &&
		    inquiry_is_code(inquiry, &suspect) != CODE_NO)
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
