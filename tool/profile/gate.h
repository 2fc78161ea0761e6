/* The verdict of `diff --fail-above`. A pass needs evidence just as a failure does: runs that did the same
 * job, and samples enough to have shown a large growth. */
#ifndef SELFPROF_TOOL_GATE_H
#define SELFPROF_TOOL_GATE_H

#include "profile/compare.h"

struct gate_side {
	const struct view *view;
	const char *path; /* for messages */
};

struct gate {
	struct gate_side before, after;
	const struct comparison *comparison;
	char *const *focus; /* the patterns, or NULL */
	double allowed;     /* growth, as a share of the earlier total */
	bool partial;       /* the user vouches for runs that were killed, ended differently or lack dumps */
};

enum gate_verdict { GATE_PASSED, GATE_FAILED, GATE_UNDECIDED };

/* GATE_UNDECIDED comes with an error that names the cause and the remedy. */
enum gate_verdict gate_judge(const struct gate *gate, GError **error);

#endif
