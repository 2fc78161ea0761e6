/* Sums what is known of each contended lock, for the report and the page. */
#ifndef SELFPROF_TOOL_LOCK_SUMMARY_H
#define SELFPROF_TOOL_LOCK_SUMMARY_H

#include "profile/wait_places.h"

/* Waiting that goes to one place of a waiter's, or of a holder's. */
struct lock_part {
	const char *place; /* as wait_place gives it; NULL for a holder that is not known */
	uint32_t activity;
	uint64_t weight;
	const char *awaited; /* the name of the lock that this holder waits for, or NULL */
	bool closes_cycle;   /* that lock is earlier in the chain */
	GArray *behind;      /* of struct lock_part: the holders of that lock meanwhile; or NULL */
};

/* The locks of one name. Its arrays are of struct lock_part, by falling weight. */
struct lock_summary {
	const char *name; /* of the first, where there are several */
	uint32_t names;
	uint64_t weight, unknown_weight;
	uint32_t threads;
	GArray *waiters, *holders;
};

/* An array of struct lock_summary for the waits that passed the filter, by falling weight. It frees what they
 * own. With `pooled`, the locks of many objects are summed by where threads wait for them. */
GArray *lock_summaries_new(const struct profile *profile, struct wait_places *places, bool pooled);

#endif
