/* Lays a lock's waits against its tenures. */
#ifndef SELFPROF_TOOL_LOCK_HOLDERS_H
#define SELFPROF_TOOL_LOCK_HOLDERS_H

#include "profile/profile.h"

#define HOLDER_NOT_KNOWN "[holder not known]"

/* A time in which neither the holder's stack nor the number of waiters changes. */
struct lock_stretch {
	uint64_t from_ns, until_ns;
	uint32_t waiters;
	uint32_t waiter;                  /* the thread of the latest to come */
	const struct lock_tenure *tenure; /* NULL where the holder is not known */
};

/* An array of struct lock_stretch, in order of time, for all the time that the lock had waiters. */
GArray *lock_stretches_new(const struct profile_lock *lock);

/* Appends `whole`, cut wherever the lock's tenure changes. */
void lock_stretch_split(GArray *stretches, const struct profile_lock *lock, struct lock_stretch whole);

/* An array of the struct profile_sample of the event lock-holder, each labelled `lock=NAME`. */
GArray *lock_holder_samples_new(struct profile *profile);

#endif
