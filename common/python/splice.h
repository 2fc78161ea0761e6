/* Puts a thread's Python frames among its native ones. Safe in a signal handler: it takes no lock, calls
 * nothing of Python's, and does not fault. */
#ifndef SELFPROF_PYTHON_SPLICE_H
#define SELFPROF_PYTHON_SPLICE_H

#include "common/python/layout.h"
#include "common/unwind/walk.h"

/* A thread has one in each interpreter that it has entered. */
#define HINTED_STATES 2

/* What was found for a thread before, zeroed at first. Any of it may be stale, and is checked. */
struct python_hint {
	uintptr_t states[HINTED_STATES];
	unsigned
		refused; /* searches that were not made, for stacks that may have nothing to do with Python */
};

/* Room for one splice at a time. */
struct splicer;

/* Once, before the others. False if there is no memory. */
bool splice_start(void);

struct splicer *splicer_new(unsigned capacity);

/* For the walk, which must be made with them. */
uintptr_t *splicer_stack_pointers(struct splicer *splicer);

/* `handle` is the thread's pthread_t, or an address early in what that points to. Where its frames do not
 * check out, the walk's end says so. */
void splice_python(struct splicer *splicer, const struct python *python, struct walk *walk, uintptr_t handle,
                   struct python_hint *hint);

#endif
