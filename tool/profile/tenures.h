/* Works out who held a lock when, from what was seen of its holders. */
#ifndef SELFPROF_TOOL_TENURES_H
#define SELFPROF_TOOL_TENURES_H

#include "profile/profile.h"

/* From the sample's time until the next look, the holder was in the sample's state, and if blocked, in its
 * stack. */
struct holder_look {
	struct profile_sample sample; /* its thread is a waiter */
	uint32_t tid;                 /* or 0 */
	uint32_t awaited;
	uint64_t delay_ns; /* from the sample's time to the look itself */
};

struct holder_sightings {
	struct holder_look *looks;
	struct profile_sample *samples; /* of CPU time, each taken while its thread held the lock */
	size_t look_count, sample_count;
};

struct tenure_tracer *tenure_tracer_new(const struct profile *profile);
void tenure_tracer_free(struct tenure_tracer *tracer);

/* Fills the tenures of a lock that has its waits, and sorts the sightings. */
void tenures_trace(struct tenure_tracer *tracer, struct profile_lock *lock, struct holder_sightings *seen);

/* The first of a lock's tenures that ends after `time_ns`, or their count. */
size_t tenure_after(const struct profile_lock *lock, uint64_t time_ns);

#endif
