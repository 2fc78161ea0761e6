/* Where the GIL lies in the runtime or in an interpreter changes with each version, and even within one. So
 * it is known by its words, a little way before the futex. */
#include "common/python/gil.h"

#include <pthread.h>

#include "common/python/peek.h"

/* Two condition variables and two mutexes. */
#define WAITED_SIZE (2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)))
#define LONGEST_INTERVAL_US (UINT64_C(1) << 40)

struct interpreter_query {
	struct memory_span wanted; /* where one must begin */
	bool found;
};

static bool match_interpreter(uintptr_t interpreter, void *context)
{
	struct interpreter_query *query = context;

	query->found = span_holds(query->wanted, interpreter);
	return !query->found;
}

static bool has_interpreter_in(const struct python *python, uintptr_t start, size_t size)
{
	struct interpreter_query query = {{start, size}, false};

	python_visit_interpreters(python, match_interpreter, &query);
	return query.found;
}

static bool looks_like_gil(const struct python *python, uintptr_t address)
{
	struct gil_words words;

	return memory_copy(&words, address, sizeof words) && words.interval_us < LONGEST_INTERVAL_US &&
	       words.locked <= 1 && !words.padding && words.last_holder && words.switches &&
	       has_interpreter_in(python, peek_word(words.last_holder + python->at[THREAD_INTERPRETER]), 1);
}

uintptr_t gil_around(const struct python *python, uintptr_t futex)
{
	static uintptr_t last;
	size_t reach = python->at[INTERPRETER_SIZE];
	uintptr_t nearest = (futex & ~(uintptr_t)7) - sizeof(struct gil_words);

	if (!span_holds(python->runtime, futex) &&
	    !(reach && has_interpreter_in(python, futex - reach, reach)))
		return 0;
	if (nearest - last < WAITED_SIZE)
		return last;
	for (uintptr_t address = nearest; nearest - address < WAITED_SIZE; address -= 8)
		if (looks_like_gil(python, address))
			return last = address;
	return 0;
}

uintptr_t gil_holder(const struct python *python, uintptr_t gil)
{
	struct gil_words words;
	uintptr_t handle;

	return memory_copy_by_kernel(&words, gil, sizeof words) && words.locked == 1 &&
	                       memory_copy_by_kernel(&handle, words.last_holder + python->at[THREAD_HANDLE],
	                                             sizeof handle)
	               ? handle
	               : 0;
}
