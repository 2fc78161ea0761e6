/* Compares two profiles by function name, in absolute weight, and tells change from noise. */
#ifndef SELFPROF_TOOL_COMPARE_H
#define SELFPROF_TOOL_COMPARE_H

#include "profile/view.h"

/* How many standard deviations of sampling error count as noise. One total is one test; a table of
 * functions is hundreds, and needs the wider margin. */
#define TOTAL_SIGMAS 2.0
#define FUNCTION_SIGMAS 3.0

struct noise_model {
	double run_share;   /* by which two runs of one program may differ, sampling aside */
	double coarsest_ns; /* in wall time, how well a long wait is known, and likewise a large block; 0 for
	                       other events */
	double finest_ns;   /* where samples are parts of waits, how well those are known; otherwise 0 */
};

struct change {
	struct amount before, after;
};

static inline double change_of(struct change change)
{
	return (double)change.after.weight - (double)change.before.weight;
}

/* The size of change that chance alone can give. */
double noise_of(const struct noise_model *model, struct change change, double sigmas);

/* Whether a function's change, or a stack's, is more than chance alone can give. */
bool exceeds_noise(const struct noise_model *model, struct change change);

/* The most that the later weight can truly be, as a multiple of the earlier, given the sampling error. */
double greatest_ratio(const struct noise_model *model, struct change change, double sigmas);

struct function_change {
	const char *name, *label; /* as in struct function */
	struct change self, total;
};

struct comparison {
	struct noise_model model;
	struct change total;
	GArray *functions; /* of struct function_change, by falling size of change */
};

/* Both views have an event. Wall time leaves out what each sets aside as idle. */
struct comparison compare_views(const struct view *before, const struct view *after, double run_share,
                                bool by_total);

#endif
