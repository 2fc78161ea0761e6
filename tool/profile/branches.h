/* The few branches of a call tree that carry most of its weight, for code that the reader does not know. */
#ifndef SELFPROF_TOOL_BRANCHES_H
#define SELFPROF_TOOL_BRANCHES_H

#include "profile/view.h"

/* A chain of calls along which the weight hardly falls. Code with no name and the frames that start a thread
 * are left out, and recursion is folded. */
struct call_branch {
	uint32_t first, last; /* functions; the same in a chain of one */
	uint32_t length;      /* of the chain */
	uint32_t level;       /* how many of the branches before it it lies under */
	uint64_t weight;      /* of the stacks that have the whole chain */
};

/* An array of at most `most` struct call_branch, each followed by those under it, the heaviest first. */
GArray *branches_find(const struct profile *profile, const struct tally *tally, size_t most);

#endif
