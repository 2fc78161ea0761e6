/* The walk follows only pc, sp and fp, by cached rules. When a frame needs more, the steps since the
 * last such frame are taken again with every register. */
#include "common/unwind/walk.h"

#include <limits.h>

#include "common/unwind/bare_frames.h"
#include "common/unwind/libunwind.h"
#include "common/unwind/loaded.h"
#include "common/unwind/recover.h"
#include "common/unwind/rules.h"
#include "common/unwind/tables.h"

/* A chain of frame pointers that ends in zero is taken as whole once it has this many links. */
#define CONVINCING_CHAIN 2
#define SMALLEST_OF_FRAMES 48

struct walker {
	struct walk *walk;
	const struct address_space *space;
	struct registers now;    /* between frames that need them all, only pc, sp and fp are kept up */
	struct registers full;   /* all that is known, at frame number full_at */
	struct registers before; /* the last step that took all registers */
	unsigned full_at;
	unsigned vetted_at;  /* the last frame that was not reached by unwind data alone */
	unsigned chain;      /* frame pointers followed in a row */
	unsigned sure_count; /* of the frames before the first guess; 0 if there was none */
	bool wary;           /* a step was not proved, so pc may be garbage */
	bool sp_is_floor;    /* see settle_stack_pointer */
	bool guarded, holding;
	const struct trail_step *old_step;
	struct trail_step *new_step, *last_step;
	const walk_frame *frames_end;
	unsigned checked[2]; /* the last modules that were found to be still loaded */
	struct memory memory;
	struct code_reader code;
};

#define SP_AND_FP (1u << ARCH_SP | 1u << ARCH_FP)

/* Makes it safe to look into any address, and not only those of running frames. */
static void guard(struct walker *walker)
{
	if (walker->guarded || walker->space != &own_space)
		return;
	walker->guarded = true;
	walker->holding = loaded_hold();
	if (!walker->holding)
		walker->space = walker->memory.space = walker->code.space = &own_space_unloading;
}

static inline bool is_known_current(const struct walker *walker, union rule rule)
{
	return likely(rule.permanent) ||
	       (rule.module && (rule.module == walker->checked[0] || rule.module == walker->checked[1]));
}

static inline bool is_current(struct walker *walker, union rule rule, uintptr_t address)
{
	if (is_known_current(walker, rule))
		return true;
	if (!walker->space->still_holds(walker->space, rule.module, address))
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

	if (!(interrupted &&
	      cache_pair_get(rule_bucket(walker->space, block), rule_key(block, epoch), &rule->word)) &&
	    !cache_pair_get(rule_bucket(walker->space, address), rule_key(address, epoch), &rule->word))
		return false;
	/* A rule read off the code after a call says nothing of an instruction that was interrupted there. */
	if (interrupted && rule->kind == RULE_NO_DATA)
		return false;
	return is_current(walker, *rule, address);
}

static inline walk_frame to_frame(union rule rule, uintptr_t address)
{
	return (walk_frame)rule.module << WALK_ADDRESS_BITS | address;
}

/* The common case: calling frames on the thread's own stack, whose rules are cached and plain. Stops short
 * of any other frame. It calls nothing, so that all it changes stays in machine registers. */
__attribute__((no_sanitize_address, always_inline)) static inline void run_plain_frames(struct walker *walker,
                                                                                        bool with_sp)
{
	struct walk *walk = walker->walk;
	uintptr_t pc = walker->now.pc, sp = walker->now.value[ARCH_SP], fp = walker->now.value[ARCH_FP];
	const struct trail_step *old = walker->old_step;
	struct trail_step *new = walker->new_step;
	walk_frame *out = walk->frames + walk->count;

	while (out < walker->frames_end) {
		union rule rule;

		while (unlikely(old->sp < sp))
			old += TRAIL_SIDES;
		if (likely(old->pc == pc)) {
			rule.word = old->rule;
			old += TRAIL_SIDES;
		} else {
			uint64_t word;

			if (!cache_pair_get(rule_bucket(walker->space, pc - 1), rule_key(pc - 1, walk->epoch),
			                    &word))
				break;
			rule.word = word;
			if (rule.kind != RULE_FROM_SP && rule.kind != RULE_FROM_FP)
				break;
		}
		uintptr_t cfa = (likely(rule.kind == RULE_FROM_SP) ? sp : fp) + rule.cfa_offset;
		uintptr_t ra_at = cfa + (ARCH_HAS_LINK_REGISTER ? rule.ra_slot * 8 : -8),
			  fp_at = cfa + rule.fp_slot * 8;
		if (unlikely(cfa <= sp || ra_at == cfa || !memory_is_plain(&walker->memory, ra_at) ||
		             !memory_is_plain(&walker->memory, fp_at) || !is_known_current(walker, rule))) {
			if (!rule.word) /* the trail's end, whose lack of a rule is in no module */
				old -= TRAIL_SIDES;
			break;
		}
		*new = (struct trail_step){sp, pc, rule.word};
		new += new < walker->last_step ? TRAIL_SIDES : 0;
		if (with_sp)
			walk->stack_pointers[out - walk->frames] = sp;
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

__attribute__((no_sanitize_address, noinline)) static void run_plain_frames_alone(struct walker *walker)
{
	run_plain_frames(walker, false);
}

__attribute__((no_sanitize_address, noinline)) static void run_plain_frames_with_sp(struct walker *walker)
{
	run_plain_frames(walker, true);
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

static struct bare_step new_bare_step(struct walker *walker, const struct module *module)
{
	return (struct bare_step){.reader = &walker->code,
	                          .memory = &walker->memory,
	                          .module = module,
	                          .epoch = walker->walk->epoch};
}

static enum step step_with_all(struct walker *walker, struct registers *registers, struct module *module)
{
	struct cfi cfi;
	enum cfi_result found = tables_find(walker->space, module, registers_address(registers), &cfi);
	enum step result = STEP_TOO_HARD;

	if (found == CFI_NONE) {
		struct bare_step bare = new_bare_step(walker, module);

		return step_by_code_again(&bare, registers);
	}
	if (found == CFI_FOUND && !cfi.signal_frame && walker->walk->mode != UNWIND_LIBUNWIND)
		result = step_by_row(registers, &cfi.row, &walker->memory);
	if (result == STEP_TOO_HARD)
		result = step_by_libunwind(registers, module, &walker->memory);
	/* libunwind is shown .eh_frame alone. */
	if (result == STEP_NO_RULE && found == CFI_FOUND && !cfi.signal_frame)
		result = step_by_row(registers, &cfi.row, &walker->memory);
	return result;
}

/* Fills in the registers that the frames since `full_at` have saved. */
static void catch_up(struct walker *walker, unsigned frame)
{
	struct registers *full = &walker->full;

	for (; walker->full_at < frame; walker->full_at++)
		if (step_with_all(walker, full,
		                  &walker->space->modules[walk_frame_module(
					  walker->walk->frames[walker->full_at])]) != STEP_DONE)
			return;
	if (full->pc == walker->now.pc && full->value[ARCH_SP] == walker->now.value[ARCH_SP] &&
	    (full->known & walker->now.known) == walker->now.known)
		walker->now = *full;
}

static bool recover(struct walker *walker, union rule rule)
{
	struct registers *now = &walker->now;

	if (!walker->walk->other_thread || registers_know(now, ARCH_FP))
		return false;
	now->value[ARCH_FP] =
		recover_frame_pointer(&walker->code, &walker->space->modules[rule.module],
	                              registers_address(now), now->value[ARCH_SP], &walker->memory);
	walker->wary = true;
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
	       tables_find(walker->space, &walker->space->modules[rule.module],
	                   registers_address(&walker->now), &cfi) == CFI_FOUND &&
	       cfi.row.cfa_kind == CFA_EXPRESSION && cfi.row.kind[ARCH_FP] != SAVED_SAME &&
	       cfi.row.kind[ARCH_RA] != SAVED_SAME;
}

static void note_guess(struct walker *walker)
{
	guard(walker);
	walker->wary = true;
	walker->sure_count = walker->sure_count ? walker->sure_count : walker->walk->count;
}

/* Marks a step that catch_up could not take again, or need not. */
static void restart_from_here(struct walker *walker)
{
	walker->full = walker->now;
	walker->full_at = walker->walk->count;
	/* Above a signal frame or a switch of stacks, the thread's own stack may begin. */
	if (!memory_is_plain(&walker->memory, walker->now.value[ARCH_SP]))
		memory_set_stack_pointer(&walker->memory, walker->now.value[ARCH_SP]);
}

static void note_bare_step(struct walker *walker, const struct bare_step *bare)
{
	walker->walk->recovered = true;
	walker->vetted_at = walker->walk->count;
	walker->chain = bare->by_frame_pointer ? walker->chain + 1 : 0;
	walker->sp_is_floor = bare->by_record;
	if (bare->guessed)
		note_guess(walker);
	if (bare->last_try || bare->guessed || bare->by_record)
		restart_from_here(walker);
}

/* musl's first functions never return, so their code proves nothing. But an entry's return address that is
 * the next thing on the stack leaves no room for a caller in between. */
static bool is_at_entry(struct walker *walker, uintptr_t callees_sp)
{
	return walker->now.value[ARCH_SP] - callees_sp <= SMALLEST_OF_FRAMES &&
	       rules_learn(&walker->code, walker->now.pc - 1, false, walker->walk->epoch).kind ==
	               RULE_OUTERMOST;
}

static enum step step_without_data(struct walker *walker, const struct module *module)
{
	struct registers *now = &walker->now;
	unsigned frame = walker->walk->count - 1;
	struct bare_step bare = new_bare_step(walker, module);
	uintptr_t sp = now->value[ARCH_SP];

	guard(walker);
	bare.last_try = walker->full_at == frame;
	enum step result = step_by_code(&bare, now);
	if (result == STEP_NO_REGISTER) {
		catch_up(walker, frame);
		bare.last_try = true;
		result = step_by_code(&bare, now);
	}
	if (result != STEP_DONE)
		return bare.nothing_above && walker->chain >= CONVINCING_CHAIN &&
		                       registers_know(now, ARCH_FP) && !now->value[ARCH_FP]
		               ? STEP_OUTERMOST
		               : result;
	bare.guessed = bare.guessed && !is_at_entry(walker, sp);
	note_bare_step(walker, &bare);
	return STEP_DONE;
}

/* Leaves the frame that was recorded last. */
static enum step step(struct walker *walker, union rule rule)
{
	struct module *module = &walker->space->modules[rule.module];
	enum rule_kind way = way_to_step(walker, rule);
	enum step result;

	if (ARCH_HAS_LINK_REGISTER && walker->sp_is_floor && way != RULE_NO_DATA && rule.kind == RULE_FROM_SP)
		settle_stack_pointer(walker, rule);
	switch (way) {
	case RULE_COROUTINE:
		return STEP_OUTERMOST;
	case RULE_SIGNAL:
		result = step_by_signal_frame(&walker->now, &walker->memory);
		break;
	case RULE_GO_SWITCH:
		result = step_by_go_switch(&walker->code, &module->other_tables->go, &walker->now,
		                           &walker->memory);
		break;
	case RULE_ALL_REGISTERS:
		catch_up(walker, walker->walk->count - 1);
		walker->before = walker->now;
		result = step_with_all(walker, &walker->now, module);
		if (result == STEP_NO_REGISTER && has_record_under_vectors(walker, rule)) {
			way = RULE_NO_DATA;
			result = step_by_frame_pointer(walker);
		} else if (result == STEP_TOO_HARD) {
			return step_without_data(walker, module);
		}
		break;
	case RULE_NOT_CODE:
		note_guess(walker);
		result = step_by_frame_pointer(walker);
		break;
	case RULE_NO_DATA:
		if (walker->walk->mode != UNWIND_FP)
			return step_without_data(walker, module);
		result = step_by_frame_pointer(walker);
		break;
	default:
		result = step_by_rule(&walker->now, rule, &walker->memory);
	}
	if (result == STEP_NO_REGISTER && rule.kind == RULE_FROM_FP && recover(walker, rule))
		result = step_by_rule(&walker->now, rule, &walker->memory);
	else if (way <= RULE_REALIGNED)
		way = RULE_FROM_SP;

	walker->sp_is_floor = way == RULE_NO_DATA || way == RULE_NOT_CODE;
	walker->chain = way == RULE_NO_DATA ? walker->chain + 1 : 0;
	walker->wary |= walker->sp_is_floor;
	if (walker->sp_is_floor)
		walker->vetted_at = walker->walk->count;
	if (way != RULE_FROM_SP)
		restart_from_here(walker);
	return result;
}

/* Whether to record a frame: a wrong one would mislead more than a stack that stops. */
static bool is_believable(struct walker *walker, union rule rule)
{
	if (walker->now.interrupted)
		return true;
	if (rule.kind == RULE_NOT_CODE)
		return false;
	if (!walker->wary || !rule.module || rule.kind == RULE_SIGNAL || rule.kind == RULE_COROUTINE)
		return true;
	/* Interpreters and Go push return addresses of their own making. */
	const struct module *module = &walker->space->modules[rule.module];
	if (rule.kind == RULE_NO_DATA || (rule.kind == RULE_OUTERMOST && module->has_go_note))
		return module_has_code_before(module, walker->now.pc);
	return recover_follows_call(&walker->code, module, walker->now.pc);
}

enum doubt { DOUBT_NONE, DOUBT_ODD, DOUBT_FALSE };

/* Of a return address that unwind data gave. Hand-written data often leaves out a push. */
static enum doubt doubt_of(struct walker *walker, union rule rule)
{
	const struct registers *now = &walker->now;
	/* Coroutines end in these two ways, as a rule on stacks of their own. */
	bool on_own_stack = memory_is_plain(&walker->memory, now->value[ARCH_SP]);

	if (now->interrupted || walker->vetted_at == walker->walk->count)
		return DOUBT_NONE;
	if (now->pc == 0 || rule.kind == RULE_COROUTINE)
		return !on_own_stack ? DOUBT_NONE : now->pc ? DOUBT_ODD : DOUBT_FALSE;
	if (rule.kind == RULE_NOT_CODE)
		return DOUBT_FALSE;
	if (rule.kind != RULE_NO_DATA || (!rule.module && !rule_follows_no_call(rule)))
		return DOUBT_NONE;
	if (!module_has_code_before(&walker->space->modules[rule.module], now->pc) &&
	    walker->space->is_code(walker->space, now->pc, true) != CODE_YES)
		return DOUBT_FALSE;
	return rule_follows_no_call(rule) ? DOUBT_ODD : DOUBT_NONE;
}

/* Takes the last step again, by the code. Returns whether that gave a better one. */
__attribute__((noinline)) static bool step_again_by_code(struct walker *walker, enum doubt doubt)
{
	unsigned frame = walker->walk->count - 1;
	const struct module *module = &walker->space->modules[walk_frame_module(walker->walk->frames[frame])];

	guard(walker);
	catch_up(walker, frame);
	struct registers registers = walker->full_at == frame ? walker->full : walker->before;
	if (registers_address(&registers) != walk_frame_address(walker->walk->frames[frame]))
		return false;
	if (!registers.interrupted && !recover_follows_call(&walker->code, module, registers.pc)) {
		walker->walk->count -= frame && doubt == DOUBT_FALSE; /* the fault lies a frame further in */
		return false;
	}
	struct bare_step bare = new_bare_step(walker, module);
	bare.last_try = true;
	bare.search = doubt == DOUBT_ODD ? SEARCH_NEVER : SEARCH_WARILY;
	if (step_by_code(&bare, &registers) != STEP_DONE || registers.pc == walker->now.pc)
		return false;
	walker->now = registers;
	note_bare_step(walker, &bare);
	return true;
}

static union rule find_rule(struct walker *walker)
{
	const struct registers *now = &walker->now;
	union rule rule = {.kind = RULE_NOT_CODE};

	if (now->pc >> WALK_ADDRESS_BITS || (now->pc == 0 && !now->interrupted))
		return rule;
	if (walker->wary || walker->walk->other_thread)
		guard(walker);
	if (!cached_rule(walker, registers_address(now), now->interrupted, &rule))
		rule = rules_learn(&walker->code, registers_address(now), now->interrupted,
		                   walker->walk->epoch);
	return rule;
}

static enum step walk_frames(struct walker *walker)
{
	struct walk *walk = walker->walk;
	struct registers *now = &walker->now;
	enum step result = STEP_DONE;

	while (result == STEP_DONE) {
		if (!now->interrupted && !walker->wary && !(ARCH_HAS_LINK_REGISTER && walker->sp_is_floor) &&
		    !walker->chain && walk->mode == UNWIND_AUTO && walk->trail && now->known == SP_AND_FP)
			(walk->stack_pointers ? run_plain_frames_with_sp : run_plain_frames_alone)(walker);

		union rule rule = find_rule(walker);
		enum doubt doubt = unlikely(rule.kind > RULE_REALIGNED && rule.kind != RULE_OUTERMOST)
		                           ? doubt_of(walker, rule)
		                           : DOUBT_NONE;
		if (doubt && walk->mode != UNWIND_FP && step_again_by_code(walker, doubt))
			continue;
		if (doubt == DOUBT_FALSE)
			return STEP_NO_RULE;
		if (now->pc == 0 && !now->interrupted)
			return walker->wary ? STEP_NO_RULE : STEP_OUTERMOST;
		if (walk->count == walk->capacity)
			return STEP_DONE;

		uintptr_t address = registers_address(now);
		if (now->pc >> WALK_ADDRESS_BITS || !is_believable(walker, rule))
			return STEP_NO_RULE;
		if (walk->stack_pointers)
			walk->stack_pointers[walk->count] = now->value[ARCH_SP];
		/* These two return to the start of a function, not into a call. */
		walk->frames[walk->count++] = to_frame(
			rule, rule.kind == RULE_SIGNAL || rule.kind == RULE_COROUTINE ? now->pc : address);
		result = rule.kind == RULE_OUTERMOST ? STEP_OUTERMOST : step(walker, rule);
	}
	return result;
}

static const struct trail_step trail_end[TRAIL_SIDES] = {{.sp = UINTPTR_MAX}};

static void begin_trail(struct walker *walker, struct trail *trail)
{
	bool usable = trail->count && trail->epoch == walker->walk->epoch;

	walker->old_step = usable ? &trail->steps[trail->side] : trail_end;
	walker->new_step = &trail->steps[!trail->side];
	walker->last_step = walker->new_step + (TRAIL_LENGTH - 1) * (size_t)TRAIL_SIDES;
	/* These can arrive while the interrupted frame's rule is looked for. */
	for (unsigned i = 0; i < least(trail->count, 24); i++)
		__builtin_prefetch(&trail->steps[i * (size_t)TRAIL_SIDES], 1);
}

static void end_trail(struct walker *walker, struct trail *trail)
{
	*walker->new_step = trail_end[0];
	trail->epoch = walker->walk->epoch;
	trail->side ^= 1;
	trail->count = (walker->new_step - trail->steps) / TRAIL_SIDES;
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
	struct walker walker; /* not zeroed whole: most of it is the readers' buffers */
	struct trail *trail = walk->trail;

	walker.walk = walk;
	walker.space = walk->space ? walk->space : &own_space;
	walker.now = walker.full = *start;
	walker.full_at = walker.vetted_at = walker.chain = walker.sure_count = walker.checked[0] =
		walker.checked[1] = 0;
	walker.before.pc = walker.before.interrupted = 0;
	walker.frames_end = walk->frames + walk->capacity;
	walker.wary = walker.sp_is_floor = walker.guarded = walker.holding = false;
	memory_start(&walker.memory, walker.space, walk->stack, start->value[ARCH_SP]);
	code_start(&walker.code, walker.space);
	walk->count = 0;
	walk->recovered = walk->guessed = false;
	walk->epoch = load_acquire(*walker.space->epoch);
	if (trail)
		begin_trail(&walker, trail);
	walk->end = ends[walk_frames(&walker)];
	/* A guess that leads nowhere was most likely wrong. */
	if (walker.sure_count && (walk->end == SELFPROF_WALK_WHOLE || walk->end == SELFPROF_WALK_CUT))
		walk->guessed = true;
	else if (walker.sure_count)
		walk->count = walker.sure_count;
	if (walker.holding)
		loaded_release();
	if (trail)
		end_trail(&walker, trail);
}

bool walk_known_stack(struct walk *walk, const struct registers *start)
{
	struct walker walker;
	union rule rule;
	bool known = false;

	walker.walk = walk;
	walker.space = &own_space;
	walker.now.pc = start->pc;
	walker.now.value[ARCH_SP] = start->value[ARCH_SP];
	walker.now.value[ARCH_FP] = start->value[ARCH_FP];
	walker.checked[0] = walker.checked[1] = 0;
	walker.frames_end = walk->frames + walk->capacity;
	memory_start(&walker.memory, &own_space, walk->stack, start->value[ARCH_SP]);
	walk->count = 0;
	walk->epoch = load_acquire(modules_epoch);
	begin_trail(&walker, walk->trail);
	/* A run stops at each module that has yet to be found still loaded, which cached_rule sees to. */
	for (unsigned before = UINT_MAX; !known && walk->count != before;) {
		before = walk->count;
		run_plain_frames_alone(&walker);
		if (walk->count == walk->capacity || !cached_rule(&walker, walker.now.pc - 1, false, &rule))
			break;
		known = rule.kind == RULE_OUTERMOST;
	}
	if (known)
		walk->frames[walk->count++] = to_frame(rule, walker.now.pc - 1);
	walk->end = SELFPROF_WALK_WHOLE;
	end_trail(&walker, walk->trail);
	return known;
}
