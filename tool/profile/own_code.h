/* The user's functions, each charged with the foreign code that it calls. */
#ifndef SELFPROF_TOOL_OWN_CODE_H
#define SELFPROF_TOOL_OWN_CODE_H

#include "profile/view.h"

struct own_row {
	uint32_t function; /* PROFILE_NONE for the stacks that have none of the user's, phases aside */
	uint64_t self, total, kernel;
	/* Where most of `self` is: the line, with 0 if that is not known; and the foreign function called, or
	 * PROFILE_NONE. For a row with no function, that is the innermost one. */
	const char *file;
	uint32_t line, callee;
	uint64_t callee_weight;
	uint64_t foreign; /* the part of `self` that is in any foreign function */
};

/* An array of struct own_row, by falling self, then total weight. */
GArray *own_table_new(const struct profile *profile, const struct tally *tally);

/* For each stack, the function that has its self time: with `own`, in that table, if it is in a row of its
 * own; otherwise the innermost. To be freed. */
uint32_t *own_functions_of_stacks(const struct profile *profile, bool own);

#endif
