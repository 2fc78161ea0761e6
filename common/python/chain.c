/* The mark is a `cframe` in 3.10 and 3.11, and from 3.12 an entry frame, which is itself in the chain. A
 * signal can come between any two of the stores that link a frame, so no pointer is taken on trust. */
#include "common/python/chain.h"

#define NO_CALLER UINT32_MAX
#define OWNED_BY_THREAD 0
#define OWNED_BY_GENERATOR 1
#define OWNED_BY_EVALUATOR 3 /* or more */
/* Since 3.14, the low bits of a frame's code say how it is counted. */
#define REFERENCE_TAG 3
/* A frame's callers lie just below it on the data stack. */
#define CALLERS_READ 1536
/* A thread state has a mark of its own, and in 3.15 a frame, that stands for no call. */
#define STATE_SIZE 2048

/* Within this much of its start, the evaluator has yet to run anything. */
#define PROLOGUE_SIZE 1024

/* A generator that runs is linked into the thread's stack of exceptions. That link lies this far before its
 * frame; in 3.10, this far into the generator, which the frame names. */
#define RUNNING_LINK_BEFORE 24
#define OLD_RUNNING_LINK 80
#define OLD_FRAME_GENERATOR 88
#define OLD_FRAME_STACK_DEPTH 80 /* negative while it runs, unless it is being traced */

/* One pass along a chain. */
struct chain_pass {
	struct chains *chains;
	const uint32_t *at;
	struct memory_span state, plain;
	unsigned first;    /* of its links */
	unsigned unplaced; /* the first whose mark is yet to come */
	unsigned native;   /* the first native frame that may hold that mark */
	unsigned hole;     /* which was used last */
};

const uint8_t *chain_read_state(struct chains *chains, uintptr_t state)
{
	peephole_clear(&chains->state);
	return peek(&chains->state, state, chains->python->at[THREAD_HANDLE] + 8, 0, 0);
}

/* Two copies are kept, so that a generator's frame does not displace the data stack. */
static const uint8_t *read_frame(struct chain_pass *pass, uintptr_t address, size_t size)
{
	struct peephole *holes = pass->chains->frames;

	if (span_holds(pass->plain, address) && span_holds(pass->plain, address + size - 1))
		return (const uint8_t *)address;
	if (!span_holds(holes[pass->hole].copied, address))
		pass->hole ^= 1;
	return address % 8
	               ? NULL
	               : peek(&holes[pass->hole], address, size, pass->at[FRAME_OWNER] ? CALLERS_READ : 0, 0);
}

static uintptr_t read_word(struct chain_pass *pass, uintptr_t address)
{
	const uint8_t *word = read_frame(pass, address, 8);

	return word ? word_at(word, 0) : 0;
}

static uintptr_t read_mark(struct chain_pass *pass, uintptr_t cframe, enum python_field field)
{
	return read_word(pass, cframe + pass->at[field]);
}

/* A mark may lie beyond a walk that ended early, or on another stack than that of a coroutine. */
static unsigned find_caller(struct chain_pass *pass, uintptr_t mark)
{
	struct chains *chains = pass->chains;
	const struct walk *walk = chains->walk;
	const uintptr_t *sp = walk->stack_pointers, last = sp[walk->count - 1];

	for (unsigned i = pass->native; i + 1 < walk->count; i++) {
		if (mark >= sp[i] && mark < sp[i + 1] && chains_interpret_at(chains, i)) {
			chains->has_mark[i] = true;
			pass->native = i + 1;
			return i;
		}
	}
	if (last >= walk->stack.low && last < walk->stack.high &&
	    (walk->end == SELFPROF_WALK_WHOLE || mark < last))
		return NO_CALLER;
	pass->native = walk->count;
	return walk->count;
}

static void place(struct chain_pass *pass, unsigned caller)
{
	for (; pass->unplaced < pass->chains->count; pass->unplaced++)
		pass->chains->links[pass->unplaced].caller = caller;
}

static bool place_at_mark(struct chain_pass *pass, uintptr_t mark)
{
	unsigned caller = find_caller(pass, mark);

	if (caller != NO_CALLER)
		place(pass, caller);
	return caller != NO_CALLER;
}

/* For frames whose mark was never reached. A whole stack has nothing beyond its entry. */
static void place_at_next_evaluator(struct chain_pass *pass)
{
	struct chains *chains = pass->chains;
	unsigned index = pass->native;

	while (index < chains->walk->count && !chains_evaluate_at(chains, index))
		index++;
	if (index == chains->walk->count && chains->walk->end == SELFPROF_WALK_WHOLE && !chains->cut)
		chains->count = pass->unplaced;
	place(pass, index);
}

/* An exception that is thrown into a chain of generators or coroutines runs only the innermost. The others
 * are linked as its callers with no evaluator of their own, so they go just outside its. Until it runs they
 * are left out. This is about the last link. */
static void place_bystander(struct chain_pass *pass)
{
	if (pass->chains->count - 1 == pass->first)
		pass->chains->count--;
	else if (pass->chains->count - 1 == pass->unplaced)
		place(pass, pass->native);
}

static bool add_link(struct chain_pass *pass, uintptr_t address, const uint8_t *frame)
{
	struct chains *chains = pass->chains;
	const uint32_t *at = pass->at;

	if (chains->count == chains->walk->capacity) {
		chains->cut = true;
		return false;
	}
	chains->links[chains->count] = (struct chain_link){
		{word_at(frame, at[FRAME_CODE]) & ~(uintptr_t)REFERENCE_TAG,
	         word_at(frame, at[FRAME_INSTRUCTION]),
	         at[FRAME_BYTECODE_COPY] ? int_at(frame, at[FRAME_BYTECODE_COPY]) : 0},
		at[FRAME_OWNER] && frame[at[FRAME_OWNER]] == OWNED_BY_THREAD ? address : 0,
		.is_head = chains->count == pass->first};
	chains->count++;
	return true;
}

/* 3.11 and later. Where there are cframes, each says too where the next group of frames begins. */
static bool follow_groups(struct chain_pass *pass, uintptr_t address, uintptr_t cframe)
{
	const uint32_t *at = pass->at;

	for (unsigned steps = 0; address && !span_holds(pass->state, address); steps++) {
		const uint8_t *frame = read_frame(pass, address, at[FRAME_OWNER] + 1);

		/* Marks and bystanders take no link, and could go round for ever too. */
		if (!frame || steps > 3 * pass->chains->walk->capacity)
			return false;
		uintptr_t previous = word_at(frame, at[FRAME_PREVIOUS]);
		unsigned owner = frame[at[FRAME_OWNER]];
		bool is_mark = owner >= OWNED_BY_EVALUATOR,
		     is_entry = at[FRAME_IS_ENTRY] && frame[at[FRAME_IS_ENTRY]];
		if (!is_mark && !add_link(pass, address, frame))
			return false;
		if (owner == OWNED_BY_GENERATOR && !read_word(pass, address - RUNNING_LINK_BEFORE)) {
			place_bystander(pass);
		} else if (is_mark || is_entry) {
			if (!place_at_mark(pass, is_mark ? address : cframe))
				return false;
			cframe = cframe ? read_mark(pass, cframe, CFRAME_PREVIOUS) : 0;
			if (at[THREAD_CFRAME] &&
			    previous != (span_holds(pass->state, cframe)
			                         ? 0
			                         : read_mark(pass, cframe, CFRAME_FRAME)))
				return false;
		}
		address = previous;
	}
	return pass->unplaced == pass->chains->count;
}

/* Each call of the evaluator has a frame of one size, with its cframe in one place. */
static uintptr_t find_next_cframe(const struct chains *chains, uintptr_t innermost)
{
	const uintptr_t *sp = chains->walk->stack_pointers;

	for (unsigned i = 1; i + 1 < chains->walk->count; i++)
		if (sp[i + 1] - sp[i] == sp[1] - sp[0] && chains_interpret_at(chains, i))
			return sp[i] + (innermost - sp[0]);
	return 0;
}

/* 3.11 and 3.12 link a cframe before they fill it in. Until then the thread is still in the caller. */
static bool follow_cframes(struct chain_pass *pass, uintptr_t cframe)
{
	struct chains *chains = pass->chains;

	if (follow_groups(pass, read_mark(pass, cframe, CFRAME_FRAME), cframe) && chains->count > pass->first)
		return true;
	if (chains->cut ||
	    walk_frame_address(chains->walk->frames[0]) - chains->python->evaluator.start >= PROLOGUE_SIZE)
		return chains->count == pass->first && span_holds(pass->state, cframe);
	pass->native = 0;
	if (find_caller(pass, cframe) != 0)
		return chains->count == pass->first && span_holds(pass->state, cframe);
	chains->count = pass->unplaced = pass->first;
	cframe = find_next_cframe(chains, cframe);
	return follow_groups(pass, cframe ? read_mark(pass, cframe, CFRAME_FRAME) : 0, cframe);
}

/* A greenlet begins with a cframe that is in none of the interpreter's frames. */
static unsigned find_old_marks(struct chain_pass *pass, uintptr_t cframe)
{
	unsigned *callers = pass->chains->callers, count = 0;

	for (; cframe && !span_holds(pass->state, cframe) && count < pass->chains->walk->capacity &&
	       (callers[count] = find_caller(pass, cframe)) != NO_CALLER;
	     cframe = read_mark(pass, cframe, CFRAME_PREVIOUS))
		count++;
	return count;
}

/* In 3.10 each frame that runs has a call of the evaluator to itself. The two are linked a few instructions
 * apart, so the innermost of either may be alone. Links that do not run come with no caller. */
static bool pair_with_marks(struct chain_pass *pass, uintptr_t cframe, unsigned running)
{
	struct chains *chains = pass->chains;
	unsigned marks = find_old_marks(pass, cframe), end = chains->count;
	unsigned mark = !chains->cut && marks == running + 1,
		 from = pass->first + (!chains->cut && marks + 1 == running);

	pass->native = 0;
	for (chains->count = pass->first; from < end; from++) {
		bool runs = chains->links[from].caller != NO_CALLER;

		chains->links[chains->count] = chains->links[from];
		chains->links[chains->count].is_head = chains->count == pass->first;
		chains->count++;
		if (!runs) {
			place_bystander(pass);
		} else if (mark < marks) {
			place(pass, chains->callers[mark]);
			pass->native = least(chains->callers[mark++] + 1, chains->walk->count);
		}
	}
	return marks + 1 - running <= 2;
}

/* A frame of 3.10 is whole before it is linked, and holds a reference to its caller. So on a thread that
 * stands still, plain loads will do beyond the first, once a mark has shown that the state is alive. */
static bool follow_objects(struct chain_pass *pass, uintptr_t address, uintptr_t cframe)
{
	struct chains *chains = pass->chains;
	bool is_alive = !chains->walk->other_thread && span_holds(pass->plain, cframe);
	unsigned running = 0;

	while (address) {
		const uint8_t *frame = is_alive && chains->count > pass->first
		                               ? (const uint8_t *)address
		                               : read_frame(pass, address, pass->at[FRAME_INSTRUCTION] + 8);

		if (!frame || !add_link(pass, address, frame))
			break;
		address = word_at(frame, pass->at[FRAME_PREVIOUS]);

		uintptr_t generator =
			int_at(frame, OLD_FRAME_STACK_DEPTH) < 0 ? 0 : word_at(frame, OLD_FRAME_GENERATOR);
		if (generator && !read_word(pass, generator + OLD_RUNNING_LINK))
			chains->links[chains->count - 1].caller = NO_CALLER;
		else
			running++;
	}
	return pair_with_marks(pass, cframe, running) && !address;
}

void chain_follow(struct chains *chains, uintptr_t state, const uint8_t *fields)
{
	const struct walk *walk = chains->walk;
	const uint32_t *at = chains->python->at;
	struct chain_pass pass = {
		chains, at, {state, STATE_SIZE}, .first = chains->count, .unplaced = chains->count};
	uintptr_t sp = walk->stack_pointers[0],
		  cframe = at[THREAD_CFRAME] ? word_at(fields, at[THREAD_CFRAME]) : 0;
	uintptr_t frame = at[THREAD_FRAME] ? word_at(fields, at[THREAD_FRAME]) : 0;

	if (sp >= walk->stack.low && sp < walk->stack.high)
		pass.plain = (struct memory_span){sp, walk->stack.high - sp};
	peephole_clear(&chains->frames[0]);
	peephole_clear(&chains->frames[1]);
	bool is_sound = !at[FRAME_OWNER]    ? follow_objects(&pass, frame, cframe)
	                : at[THREAD_CFRAME] ? follow_cframes(&pass, cframe)
	                                    : follow_groups(&pass, frame, 0);
	chains->broken |= !is_sound && !chains->cut;
	place_at_next_evaluator(&pass);
}
