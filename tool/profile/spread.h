/* How evenly each function's weight falls across ranks or, where there are none, across processes. */
#ifndef SELFPROF_TOOL_SPREAD_H
#define SELFPROF_TOOL_SPREAD_H

#include "profile/view.h"

struct spread {
	bool by_rank;
	uint32_t members; /* ranks or processes that pass the filter, with or without samples */
	struct spread_row {
		uint64_t least, median, most;
		uint32_t most_process; /* an image of the member that has the most */
	} * rows;                      /* by function */
};

/* Of self weight, or of total. `test` and `data` are as for tally_new. */
struct spread *spread_new(const struct profile *profile, uint32_t event, bool total, sample_test *test,
                          const void *data);
void spread_free(struct spread *spread);

/* Whether the selected processes have two or more ranks. */
bool profile_has_ranks(const struct profile *profile);

#endif
