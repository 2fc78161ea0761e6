/* What a profile says about the next thing to look at. */
#ifndef SELFPROF_TOOL_FINDINGS_H
#define SELFPROF_TOOL_FINDINGS_H

#include "profile/view.h"

struct run_finding {
	char *text;          /* with its figure, and what the command will show */
	const char *command; /* "record" runs the program again; the others read the same dumps */
	char *options;       /* quoted as for a shell */
	double share;
};

/* An array of at most three struct run_finding, which frees their texts, the weightiest first. The view is of
 * CPU or wall time, unfiltered, and `tally` holds what the report counts of it. */
GArray *findings_new(const struct view *view, const struct tally *tally);

#endif
