/* What was allocated, at the peak and live, from the profile's blocks. */
#ifndef SELFPROF_TOOL_HEAP_LEVELS_H
#define SELFPROF_TOOL_HEAP_LEVELS_H

#include "profile/profile.h"

/* When a block was gone: freed, or just after its process's end. */
uint64_t block_end(const struct profile *profile, const struct profile_block *block);

/* The allocations that a sampled block stands for. */
static inline double block_calls(const struct profile_block *block)
{
	return block->size ? (double)block->sample.weight / block->size : 1;
}

/* Sets each process's heap_peak. */
void heap_measure_processes(struct profile *profile);

/* Finds the peak of the selected processes within a range of time. It comes before any other filter, so that
 * those show their part of the same moment. */
void heap_settle(struct profile *profile, const uint64_t range[2]);

/* Whether a block counts toward one of the three measures of the heap. */
bool heap_counts(const struct profile *profile, const struct profile_block *block,
                 const struct measure *measure);

/* Whether some process's later blocks are not known, because its dump is full or it is paused. */
bool heap_was_cut_off(const struct profile *profile);

/* How many processes have blocks that count as live. */
uint32_t heap_live_processes(const struct profile *profile);

struct heap_amount {
	uint64_t samples, bytes;
	double calls, variance; /* the second is of `bytes` */
};

void heap_amount_add(struct heap_amount *amount, const struct profile_block *block);
struct heap_amount heap_total(const struct profile *profile, const struct measure *measure);

/* Two standard deviations of its bytes. */
double heap_error(struct heap_amount amount);

/* Arrays of struct profile_sample, for the events heap-peak and heap-live. */
GArray *heap_peak_samples_new(struct profile *profile);
GArray *heap_live_samples_new(struct profile *profile);

#endif
