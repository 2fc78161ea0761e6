/* The walk follows only pc, sp and fp, by cached rules. When a frame needs more, the steps since the
 * last such frame are taken again with every register. */
#include "unwind/walk.h"

#include "unwind/libunwind.h"
#include "unwind/loaded.h"
#include "unwind/recover.h"
#include "unwind/rules.h"

/* No frame that a frame pointer spans is believed to be larger. */
#define LARGEST_FRAME (8 << 20)
/* A chain of frame pointers that ends in zero is taken as whole once it has this many links. */
#define CONVINCING_CHAIN 2

struct walker {
	struct walk *walk;
	struct registers now;  /* between frames that need them all, only pc, sp and fp are kept up */
	struct registers full; /* all that is known, at frame number full_at */
	unsigned full_at;
	unsigned chain; /* frame pointers followed in a row */
	bool guessed;   /* the last step was not by unwind data, so pc may be garbage */
	bool holding;
	const struct trail_step *old_step;
	struct trail_step *new_step, *last_step;
	const walk_frame *frames_end;
	unsigned checked[2]; /* the last modules that were found to be still loaded */
	struct memory memory;
};

#define SP_AND_FP (1u << ARCH_SP | 1u << ARCH_FP)

static inline bool is_known_current(const struct walker *walker, union rule rule)
{
	return likely(rule.permanent) ||
	       (rule.module && (rule.module == walker->checked[0] || rule.module == walker->checked[1]));
}

static inline bool is_current(struct walker *walker, union rule rule, uintptr_t address)
{
	if (is_known_current(walker, rule))
		return true;
	if (!modules_still_hold(rule.module, address))
		return false;
	if (rule.module) {
		walker->checked[1] = walker->checked[0];
		walker->checked[0] = rule.module;
	}
	return true;
}

static inline bool cached_rule(struct walker *walker, uintptr_t address, bool interrupted, union rule *rule)
{
	uint32_t epoch = walker->walk->epoch;
	uintptr_t block = rule_block(address);

	if (!(interrupted && cache_pair_get(rule_bucket(block), rule_key(block, epoch), &rule->word)) &&
	    !cache_pair_get(rule_bucket(address), rule_key(address, epoch), &rule->word))
		return false;
	/* A rule read off the code after a call says nothing of an instruction that was interrupted there. */
	if (interrupted && (rule->kind == RULE_GUESSED || rule->kind == RULE_NO_DATA))
		return false;
	return is_current(walker, *rule, address);
}

static inline walk_frame to_frame(union rule rule, uintptr_t address)
{
	return (walk_frame)rule.module << WALK_ADDRESS_BITS | address;
}

/* The common case: calling frames on the thread's own stack, whose rules are cached and plain. Stops short
 * of any other frame. It calls nothing, so that all it changes stays in machine registers. */
__attribute__((no_sanitize_address, noinline)) static void run_plain_frames(struct walker *walker)
{
	struct walk *walk = walker->walk;
	uintptr_t pc = walker->now.pc, sp = walker->now.value[ARCH_SP], fp = walker->now.value[ARCH_FP];
	const struct trail_step *old = walker->old_step;
	struct trail_step *new = walker->new_step;
	walk_frame *out = walk->frames + walk->count;

	while (out < walker->frames_end) {
		union rule rule;

		while (unlikely(old->sp < sp))
			old++;
		if (likely(old->pc == pc && old->rule)) {
			rule.word = old++->rule;
		} else {
			uint64_t word;

			if (!cache_pair_get(rule_bucket(pc - 1), rule_key(pc - 1, walk->epoch), &word))
				break;
			rule.word = word;
			if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
				break;
		}
		uintptr_t cfa = (likely(rule.kind == RULE_FROM_SP) ? sp : fp) + rule.cfa_offset;
		uintptr_t ra_at = cfa + (ARCH_HAS_LINK_REGISTER ? rule.ra_slot * 8 : -8),
			  fp_at = cfa + rule.fp_slot * 8;
		if (unlikely(cfa <= sp || ra_at == cfa || !memory_is_plain(&walker->memory, ra_at) ||
		             !memory_is_plain(&walker->memory, fp_at) || !is_known_current(walker, rule)))
			break;
		*new = (struct trail_step){sp, pc, rule.word};
		new += new < walker->last_step;
		*out++ = to_frame(rule, pc - 1);
		pc = arch_strip_return_address(*(const memory_any_word *)ra_at);
		uintptr_t saved_fp = *(const memory_any_word *)fp_at;
		fp = rule.fp_slot ? saved_fp : fp;
		sp = cfa;
	}
	walk->count = out - walk->frames;
	walker->old_step = old;
	walker->new_step = new;
	walker->now.pc = pc;
	walker->now.value[ARCH_SP] = sp;
	walker->now.value[ARCH_FP] = fp;
}

static enum step step_by_rule(struct registers *registers, union rule rule, struct memory *memory)
{
	bool from_fp = rule.kind == RULE_FROM_FP || rule.kind == RULE_REALIGNED,
	     has_fp = registers_know(registers, ARCH_FP);
	uintptr_t sp = registers->value[ARCH_SP], fp = registers->value[ARCH_FP],
		  ra = registers->value[ARCH_RA];
	uintptr_t cfa = (from_fp ? fp : sp) + rule.cfa_offset;

	if ((from_fp && !has_fp) || (!rule.ra_slot && !registers_know(registers, ARCH_RA)))
		return STEP_NO_REGISTER;
	if (rule.kind == RULE_REALIGNED) {
		if (!memory_word(memory, cfa, &cfa) || !memory_word(memory, fp + rule.fp_slot * 8, &fp))
			return STEP_BAD_MEMORY;
	} else if (rule.fp_slot && !memory_word(memory, cfa + rule.fp_slot * 8, &fp)) {
		return STEP_BAD_MEMORY;
	}
	if (rule.ra_slot && !memory_word(memory, cfa + rule.ra_slot * 8, &ra))
		return STEP_BAD_MEMORY;
	if (cfa == sp && rule.ra_slot)
		return STEP_NO_RULE; /* it would go round for ever */
	registers->pc = arch_strip_return_address(ra);
	registers->value[ARCH_SP] = cfa;
	registers->value[ARCH_FP] = fp;
	registers->known = has_fp || rule.fp_slot ? SP_AND_FP : 1u << ARCH_SP;
	registers->interrupted = false;
	return STEP_DONE;
}

static enum step step_by_frame_pointer(struct walker *walker)
{
	struct registers *now = &walker->now;
	uintptr_t fp = now->value[ARCH_FP];

	if (!registers_know(now, ARCH_FP))
		return STEP_NO_REGISTER;
	if (fp == 0 && walker->chain >= CONVINCING_CHAIN)
		return STEP_OUTERMOST;
	if (fp % 8 || fp - now->value[ARCH_SP] > LARGEST_FRAME)
		return STEP_NO_RULE;
	const union rule record = {.kind = RULE_FROM_FP, .cfa_offset = 16, .fp_slot = -2, .ra_slot = -1};
	return step_by_rule(now, record, &walker->memory) == STEP_DONE ? STEP_DONE : STEP_NO_RULE;
}

static enum step step_with_all(struct walker *walker, struct registers *registers,
                               const struct module *module)
{
	struct cfi cfi;
	enum step result = STEP_TOO_HARD;

	if (walker->walk->mode != UNWIND_LIBUNWIND) {
		enum cfi_result found = eh_frame_find(&module->eh_frame, registers_address(registers), &cfi);

		if (found == CFI_NONE)
			return STEP_NO_RULE;
		if (found == CFI_FOUND && !cfi.signal_frame)
			result = step_by_row(registers, &cfi.row, &walker->memory);
	}
	return result == STEP_TOO_HARD ? step_by_libunwind(registers, module, &walker->memory) : result;
}

/* Fills in the registers that the frames since `full_at` have saved. */
static void catch_up(struct walker *walker, unsigned frame)
{
	struct registers *full = &walker->full;

	for (; walker->full_at < frame; walker->full_at++)
		if (step_with_all(walker, full,
		                  &modules[walk_frame_module(walker->walk->frames[walker->full_at])]) !=
		    STEP_DONE)
			return;
	if (full->pc == walker->now.pc && full->value[ARCH_SP] == walker->now.value[ARCH_SP] &&
	    (full->known & walker->now.known) == walker->now.known)
		walker->now = *full;
}

static bool recover(struct walker *walker, union rule rule)
{
	struct registers *now = &walker->now;

	if (!walker->holding || registers_know(now, ARCH_FP))
		return false;
	now->value[ARCH_FP] = recover_frame_pointer(&modules[rule.module], registers_address(now),
	                                            now->value[ARCH_SP], &walker->memory);
	now->known |= now->value[ARCH_FP] ? 1u << ARCH_FP : 0;
	walker->walk->recovered |= now->value[ARCH_FP] != 0;
	return now->value[ARCH_FP] != 0;
}

static enum rule_kind way_to_step(const struct walker *walker, union rule rule)
{
	enum unwind_mode mode = walker->walk->mode;

	if (mode == UNWIND_FP && rule.kind != RULE_OUTERMOST && rule.kind != RULE_COROUTINE &&
	    rule.kind != RULE_SIGNAL)
		return RULE_NO_DATA;
	/* aarch64's signal trampoline has no unwind data. */
	if (mode == UNWIND_LIBUNWIND &&
	    (rule.kind <= RULE_REALIGNED || (rule.kind == RULE_SIGNAL && !ARCH_HAS_LINK_REGISTER)))
		return RULE_ALL_REGISTERS;
	return rule.kind;
}

/* On aarch64 a frame record may lie anywhere in its frame, so following one gives only a floor for sp.
 * If the frame that it led to has a record too, that says where sp is. */
static void settle_stack_pointer(struct walker *walker, union rule rule)
{
	uintptr_t *sp = &walker->now.value[ARCH_SP];
	uintptr_t settled = walker->now.value[ARCH_FP] - rule.fp_slot * 8 - rule.cfa_offset;

	if (rule.fp_slot && rule.ra_slot == rule.fp_slot + 1 && settled - *sp <= LARGEST_FRAME)
		walker->full.value[ARCH_SP] = *sp = settled;
}

/* The size of a frame that holds SVE vectors depends on a register that libunwind 1.6 does not know. */
static bool has_record_under_vectors(const struct walker *walker, union rule rule)
{
	struct cfi cfi;

	return ARCH_HAS_LINK_REGISTER &&
	       eh_frame_find(&modules[rule.module].eh_frame, registers_address(&walker->now), &cfi) ==
	               CFI_FOUND &&
	       cfi.row.cfa_kind == CFA_EXPRESSION && cfi.row.kind[ARCH_FP] != SAVED_SAME &&
	       cfi.row.kind[ARCH_RA] != SAVED_SAME;
}

/* Leaves the frame that was recorded last. */
static enum step step(struct walker *walker, union rule rule)
{
	enum rule_kind way = way_to_step(walker, rule);
	enum step result;

	if (ARCH_HAS_LINK_REGISTER && walker->chain && way != RULE_NO_DATA && rule.kind == RULE_FROM_SP)
		settle_stack_pointer(walker, rule);
	switch (way) {
	case RULE_OUTERMOST:
	case RULE_COROUTINE:
		return STEP_OUTERMOST;
	case RULE_SIGNAL:
		result = step_by_signal_frame(&walker->now, &walker->memory);
		break;
	case RULE_ALL_REGISTERS:
		catch_up(walker, walker->walk->count - 1);
		result = step_with_all(walker, &walker->now, &modules[rule.module]);
		if (result == STEP_NO_REGISTER && has_record_under_vectors(walker, rule)) {
			way = RULE_NO_DATA;
			result = step_by_frame_pointer(walker);
		}
		break;
	case RULE_NO_DATA:
	case RULE_NOT_CODE:
		result = step_by_frame_pointer(walker);
		break;
	default:
		result = step_by_rule(&walker->now, rule, &walker->memory);
	}
	if (result == STEP_NO_REGISTER && rule.kind == RULE_FROM_FP && recover(walker, rule))
		result = step_by_rule(&walker->now, rule, &walker->memory);
	else if (way <= RULE_REALIGNED)
		way = RULE_FROM_SP;

	walker->chain = way == RULE_NO_DATA ? walker->chain + 1 : 0;
	walker->guessed = way == RULE_NO_DATA || way == RULE_NOT_CODE || way == RULE_GUESSED;
	if (way != RULE_FROM_SP) { /* a step that catch_up could not take again, or need not */
		walker->full = walker->now;
		walker->full_at = walker->walk->count;
		/* Above a signal frame or a switch of stacks, the thread's own stack may begin. */
		if (!memory_is_plain(&walker->memory, walker->now.value[ARCH_SP]))
			memory_set_stack_pointer(&walker->memory, walker->now.value[ARCH_SP]);
	}
	return result;
}

/* Whether to record a frame: a wrong one would mislead more than a stack that stops. */
static bool is_believable(const struct walker *walker, union rule rule)
{
	if (walker->now.interrupted)
		return true;
	if (rule.kind == RULE_NOT_CODE)
		return false;
	if (!(walker->guessed || walker->walk->recovered) || !rule.module || rule.kind == RULE_SIGNAL ||
	    rule.kind == RULE_COROUTINE)
		return true;
	/* Interpreters and Go push return addresses of their own making, but have no unwind data for them. */
	const struct module *module = &modules[rule.module];
	if (rule.kind == RULE_NO_DATA)
		return walker->now.pc > module->code_start && walker->now.pc <= module->code_end;
	return recover_follows_call(module, walker->now.pc);
}

static enum step walk_frames(struct walker *walker)
{
	struct walk *walk = walker->walk;
	struct registers *now = &walker->now;
	enum step result = STEP_DONE;
	union rule rule;

	while (result == STEP_DONE) {
		if (!now->interrupted && !walker->guessed && !walk->recovered && walk->mode == UNWIND_AUTO &&
		    walk->trail && now->known == SP_AND_FP)
			run_plain_frames(walker);
		if (now->pc == 0 && !now->interrupted)
			return walker->guessed ? STEP_NO_RULE : STEP_OUTERMOST;
		if (walk->count == walk->capacity)
			return STEP_DONE;
		if (now->pc >> WALK_ADDRESS_BITS)
			return STEP_NO_RULE;
		if ((walker->guessed || walk->other_thread) && !walker->holding &&
		    !(walker->holding = loaded_hold()))
			return STEP_NO_RULE;

		uintptr_t address = registers_address(now);
		if (!cached_rule(walker, address, now->interrupted, &rule))
			rule = rules_learn(address, now->interrupted, walk->epoch);
		if (!is_believable(walker, rule))
			return STEP_NO_RULE;
		/* These two return to the start of a function, not into a call. */
		walk->frames[walk->count++] = to_frame(
			rule, rule.kind == RULE_SIGNAL || rule.kind == RULE_COROUTINE ? now->pc : address);
		result = step(walker, rule);
	}
	return result;
}

static const struct trail_step trail_end = {.sp = UINTPTR_MAX};

static void begin_trail(struct walker *walker, struct trail *trail)
{
	bool usable = trail->count && trail->epoch == walker->walk->epoch;

	walker->old_step = usable ? trail->steps[trail->side] : &trail_end;
	walker->new_step = trail->steps[!trail->side];
	walker->last_step = walker->new_step + TRAIL_LENGTH - 1;
	/* These can arrive while the interrupted frame's rule is looked for. */
	for (unsigned i = 0; i < least(trail->count, 24); i += 2) {
		__builtin_prefetch(&trail->steps[0][i], 1);
		__builtin_prefetch(&trail->steps[1][i], 1);
	}
}

static void end_trail(struct walker *walker, struct trail *trail)
{
	*walker->new_step = trail_end;
	trail->epoch = walker->walk->epoch;
	trail->side ^= 1;
	trail->count = walker->new_step - trail->steps[trail->side];
}

void walk_stack(struct walk *walk, const struct registers *start)
{
	static const uint8_t ends[] = {
		[STEP_DONE] = SELFPROF_WALK_CUT,
		[STEP_OUTERMOST] = SELFPROF_WALK_WHOLE,
		[STEP_NO_RULE] = SELFPROF_WALK_NO_RULE,
		[STEP_TOO_HARD] = SELFPROF_WALK_NO_RULE,
		[STEP_BAD_MEMORY] = SELFPROF_WALK_BAD_MEMORY,
		[STEP_NO_REGISTER] = SELFPROF_WALK_NO_REGISTER,
	};
	struct walker walker; /* not zeroed whole: most of it is the memory reader's buffer */

	walker.walk = walk;
	walker.now = walker.full = *start;
	walker.full_at = walker.chain = walker.checked[0] = walker.checked[1] = 0;
	walker.frames_end = walk->frames + walk->capacity;
	walker.guessed = walker.holding = false;
	memory_start(&walker.memory, walk->stack, start->value[ARCH_SP]);
	walk->count = 0;
	walk->recovered = false;
	walk->epoch = load_acquire(modules_epoch);
	if (walk->trail)
		begin_trail(&walker, walk->trail);
	walk->end = ends[walk_frames(&walker)];
	if (walker.holding)
		loaded_release();
	if (walk->trail)
		end_trail(&walker, walk->trail);
}
