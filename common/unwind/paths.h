/* Searches machine code for a way from one address to a return, or to another address. */
#ifndef SELFPROF_UNWIND_PATHS_H
#define SELFPROF_UNWIND_PATHS_H

#include "common/unwind/code.h"
#include "common/unwind/instruction.h"

#define PATH_FORKS 192
#define PATH_SEEN_SLOTS 1024

/* What to make of a computed jump. */
enum jump_reading {
	JUMP_ENDS_PATH,
	JUMP_FALLS_ON, /* the cases of a switch come right after it, and share its frame */
	JUMP_RETURNS,  /* a tail call leaves the stack as a return would find it */
};

struct path_search {
	struct code_reader *reader;
	uintptr_t start, goal; /* with no goal, any return will do */
	enum jump_reading jumps;
	bool avoid_calls;
	bool partial; /* some code was out of reach, so finding no path proves nothing */

	bool begun;
	unsigned fuel, depth, seen_count;
	struct path_fork {
		uintptr_t other_way; /* 0 once it has been tried */
		bool taken;
	} forks[PATH_FORKS];
	uint32_t seen[PATH_SEEN_SLOTS];
};

void path_search_start(struct path_search *search, struct code_reader *reader, uintptr_t start,
                       uintptr_t goal);

/* Finds a path, or another one than last time. The work is bounded over all calls together. */
bool path_search_next(struct path_search *search);

/* Goes along the path that was found last. */
struct path_cursor {
	uintptr_t at; /* the next instruction */
	unsigned forks, steps;
	bool ended;
};

static inline struct path_cursor path_begin(const struct path_search *search)
{
	return (struct path_cursor){.at = search->start};
}

/* False at the end, or if the code has changed, which leaves `ended` false. */
bool path_step(const struct path_search *search, struct path_cursor *cursor, struct instruction *instruction);

#endif
