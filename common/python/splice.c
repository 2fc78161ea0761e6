/* Finds the thread's states, checks their chains against the native stack, names the frames, and merges. */
#include "common/python/splice.h"

#include "common/base/sys.h"
#include "common/python/chain.h"

#define PATH_BITS 13
#define RECENT 64
#define MOST_STATES 65536
/* A search takes a system call for each thread, which one that never runs Python should seldom pay. */
#define SEARCH_EVERY 64
/* glibc's, which a pthread_t points to, is larger. */
#define THREAD_STRUCTURE_SIZE 1024

struct splicer {
	struct chains chains;
	struct code_scratch scratch;
	uintptr_t *stack_pointers;
	unsigned recent[RECENT]; /* indexes of links, by a hash of their place in the code */
};

struct state_search {
	struct chains *chains;
	uintptr_t handle;
	uintptr_t found[HINTED_STATES];
	unsigned count;
};

/* The paths from the outermost frame that have checked out before. */
static struct cache_entry (*paths)[2];

bool splice_start(void)
{
	if (!paths)
		paths = sys_map_zeros_apart(sizeof *paths << PATH_BITS);
	return paths && code_objects_start();
}

struct splicer *splicer_new(unsigned capacity)
{
	struct splicer *splicer = sys_map_zeros_apart(
		sizeof *splicer +
		capacity * (sizeof(uintptr_t) + sizeof(struct chain_link) + sizeof(unsigned) + sizeof(bool)));

	if (!splicer)
		return NULL;
	splicer->stack_pointers = (uintptr_t *)(splicer + 1);
	splicer->chains.links = (struct chain_link *)(splicer->stack_pointers + capacity);
	splicer->chains.callers = (unsigned *)(splicer->chains.links + capacity);
	splicer->chains.has_mark = (bool *)(splicer->chains.callers + capacity);
	return splicer;
}

uintptr_t *splicer_stack_pointers(struct splicer *splicer)
{
	return splicer->stack_pointers;
}

static void start_afresh(struct chains *chains)
{
	chains->count = 0;
	chains->broken = chains->cut = false;
	memset(chains->has_mark, 0, chains->walk->count);
}

/* Only the innermost call of the evaluator may be without its mark. Beyond the last mark and then code that
 * is not the interpreter's, there may be calls that belong to another greenlet. */
static bool lacks_a_mark(const struct chains *chains)
{
	unsigned count = chains->walk->count, first = 0, end = count;

	while (first < count && !chains_evaluate_at(chains, first))
		first++;
	while (end > first + 1 && !chains->has_mark[end - 1])
		end--;
	while (end < count && chains_interpret_at(chains, end))
		end++;
	/* The last frame has no end, so no mark is found in it. */
	for (unsigned i = first + 1; i < least(end, count - 1); i++)
		if (!chains->has_mark[i] && chains_evaluate_at(chains, i))
			return !chains->cut;
	return false;
}

/* Returns the next state of the interpreter. */
static uintptr_t try_state(struct state_search *search, uintptr_t state)
{
	struct chains *chains = search->chains;
	const uint32_t *at = chains->python->at;
	const uint8_t *fields = chain_read_state(chains, state);
	unsigned before = chains->count;

	if (!fields)
		return 0;
	if (search->handle - word_at(fields, at[THREAD_HANDLE]) < THREAD_STRUCTURE_SIZE)
		chain_follow(chains, state, fields);
	if (chains->count > before && search->count < HINTED_STATES)
		search->found[search->count++] = state;
	return chains->count > before ? 0 : word_at(fields, at[THREAD_NEXT]);
}

static bool search_interpreter(uintptr_t interpreter, void *context)
{
	struct state_search *search = context;
	uintptr_t state = peek_word(interpreter + search->chains->python->at[INTERPRETER_THREADS]);

	for (int i = 0; state && i < MOST_STATES; i++)
		state = try_state(search, state);
	return true;
}

/* With several interpreters, a thread has a state in each that it has entered. */
static void sort_by_caller(struct chains *chains)
{
	for (unsigned i = 1; i < chains->count; i++) {
		struct chain_link link = chains->links[i];
		unsigned to = i;

		for (; to && chains->links[to - 1].caller > link.caller; to--)
			chains->links[to] = chains->links[to - 1];
		chains->links[to] = link;
	}
}

static bool passes_interpreter(const struct chains *chains)
{
	for (unsigned i = 0; i < chains->walk->count; i++)
		if (chains_interpret_at(chains, i))
			return true;
	return false;
}

/* A call of the evaluator inside the innermost mark is just beginning, unless it can be another
 * interpreter's. */
static bool may_be_in_other_interpreter(const struct chains *chains)
{
	const struct python *python = chains->python;

	for (unsigned i = 0; i < chains->walk->count && !chains->has_mark[i]; i++)
		if (chains_evaluate_at(chains, i))
			return peek_word(peek_word(python->runtime.start + python->at[RUNTIME_INTERPRETERS]) +
			                 python->at[INTERPRETER_NEXT]) != 0;
	return false;
}

static void settle(struct chains *chains)
{
	sort_by_caller(chains);
	chains->broken |= lacks_a_mark(chains);
}

static void gather(struct chains *chains, uintptr_t handle, struct python_hint *hint)
{
	struct state_search search = {chains, .handle = handle};
	bool is_inside = passes_interpreter(chains);

	start_afresh(chains);
	for (int i = 0; i < HINTED_STATES; i++) {
		uintptr_t state = load_relaxed(hint->states[i]);

		if (state && (!search.count || state != search.found[0]))
			try_state(&search, state);
	}
	if (search.count)
		settle(chains);
	if (search.count && !chains->broken && !may_be_in_other_interpreter(chains))
		return;
	start_afresh(chains);
	if (!is_inside &&
	    (chains->walk->end == SELFPROF_WALK_WHOLE || add_atomic(hint->refused, 1) % SEARCH_EVERY != 1))
		return;
	search = (struct state_search){chains, .handle = handle};
	python_visit_interpreters(chains->python, search_interpreter, &search);
	for (int i = 0; i < HINTED_STATES; i++)
		store_relaxed(hint->states[i], search.found[i]);
	settle(chains);
}

/* Within one sample an address is one object, so a recursion is named once. */
static enum code_verdict name_link(struct splicer *splicer, unsigned index, bool is_alive)
{
	struct chains *chains = &splicer->chains;
	struct chain_link *link = &chains->links[index];
	unsigned *recent = &splicer->recent[mix(link->point.code + link->point.instruction) % RECENT];
	const struct chain_link *twin = &chains->links[*recent];

	if (*recent > index && *recent < chains->count && twin->frame &&
	    twin->point.code == link->point.code && twin->point.instruction == link->point.instruction &&
	    twin->point.copy == link->point.copy) {
		link->frame = twin->frame;
		return CODE_IS_NAMED;
	}
	*recent = index;
	return code_objects_name(chains->python, &splicer->scratch, link->point, is_alive, &link->frame);
}

/* Through the kernel, a frame takes two system calls to name. Plain loads need its code to be alive, and so
 * the frame to be a true one. That is sure if the thread stands still, its chain checks out, the frame is not
 * the innermost, and the same path has led to it before: frames lie end to end on the data stack, so whatever
 * begins where this one did, after the same callers and below another, has been pushed. */
static void name_links(struct splicer *splicer)
{
	struct chains *chains = &splicer->chains;
	uint64_t path = 0, seen;

	for (struct chain_link *link = chains->links + chains->count; link-- > chains->links;) {
		bool is_steady =
			!chains->broken && !chains->walk->other_thread && !chains->python->frees_linked_code;

		path = mix(mix(path ^ link->point.code) ^ link->address);
		struct cache_entry *bucket = paths[path >> (64 - PATH_BITS)];
		bool is_known = is_steady && cache_pair_get(bucket, path, &seen);
		enum code_verdict verdict =
			name_link(splicer, link - chains->links, is_known && !link->is_head && !chains->cut);

		if (verdict != CODE_IS_NAMED)
			link->frame = 0;
		chains->broken |= verdict == CODE_IS_BAD;
		if (is_steady && !is_known && !chains->broken && !chains->cut)
			cache_pair_put(bucket, path, 1);
	}
}

/* From the outermost inward, so that it can be done in place. What does not fit is the outermost. */
static void merge(struct chains *chains, struct walk *walk)
{
	const struct chain_link *link = chains->links + chains->count;
	unsigned native = walk->count, total = native;

	for (unsigned i = 0; i < chains->count; i++)
		total += chains->links[i].frame != 0;
	chains->cut |= total > walk->capacity;
	walk->count = least(total, walk->capacity);
	while (link > chains->links) {
		walk_frame frame = native > link[-1].caller ? walk->frames[--native] : (--link)->frame;

		if (frame && --total < walk->capacity)
			walk->frames[total] = frame;
	}
}

void splice_python(struct splicer *splicer, const struct python *python, struct walk *walk, uintptr_t handle,
                   struct python_hint *hint)
{
	struct chains *chains = &splicer->chains;

	if (!walk->count)
		return;
	chains->python = python;
	chains->walk = walk;
	gather(chains, handle, hint);
	name_links(splicer);
	merge(chains, walk);
	if (chains->broken && (walk->end == SELFPROF_WALK_WHOLE || walk->end == SELFPROF_WALK_CUT))
		walk->end = SELFPROF_WALK_HALF_BUILT;
	else if (chains->cut && walk->end == SELFPROF_WALK_WHOLE)
		walk->end = SELFPROF_WALK_CUT;
}
