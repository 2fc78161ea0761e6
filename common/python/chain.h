/* Follows one thread state's chain of frames, and finds where each belongs among the native frames.
 *
 * Each call of the evaluator leaves a mark on the C stack. The frames that it runs belong to the native frame
 * that holds that mark, which takes no symbols and no counting. */
#ifndef SELFPROF_PYTHON_CHAIN_H
#define SELFPROF_PYTHON_CHAIN_H

#include "common/python/code_objects.h"

struct chain_link {
	struct code_point point;
	uintptr_t address; /* of a frame on the thread's data stack; 0 for one on the heap */
	unsigned caller;   /* the index of the native frame; their count, for one beyond them all */
	bool is_head;      /* the innermost of its chain */
	walk_frame frame;
};

struct chains {
	const struct python *python;
	const struct walk *walk;  /* with stack pointers */
	struct chain_link *links; /* this and the next two have the walk's capacity */
	unsigned *callers;        /* room for those of 3.10's marks */
	bool *has_mark;           /* for each native frame */
	unsigned count;
	bool broken, cut;
	struct peephole state, frames[2];
};

/* A thread state's first PYTHON_FIELDS_END bytes, or NULL. */
const uint8_t *chain_read_state(struct chains *chains, uintptr_t state);

/* Appends its frames, innermost first. `fields` are what the above gave. */
void chain_follow(struct chains *chains, uintptr_t state, const uint8_t *fields);

/* Whether a native frame is surely one of the evaluator. */
static inline bool chains_evaluate_at(const struct chains *chains, unsigned index)
{
	return span_holds(chains->python->evaluator, walk_frame_address(chains->walk->frames[index]));
}

static inline bool chains_interpret_at(const struct chains *chains, unsigned index)
{
	return span_holds(chains->python->module, walk_frame_address(chains->walk->frames[index]));
}

#endif
