/* A lone thread that waits all its life may be the very problem, so only a crowd counts as idle. */
#include "page/idle.h"

#include "profile/view.h"

#define MIN_POOL 4
#define MIN_BLOCKED_SHARE 0.98

struct thread_waits {
	uint64_t total;
	uint32_t stack; /* the one that may have most of the total */
	uint64_t lead, under_stack;
};

static bool is_blocked(const struct sample *sample)
{
	return SELFPROF_SAMPLE_STATE(sample->bits) == SELFPROF_STATE_BLOCKED;
}

/* Boyer and Moore's vote, by weight: a stack with more than half is the one left standing. */
static void vote(struct thread_waits *waits, const struct sample *sample)
{
	if (sample->stack == waits->stack) {
		waits->lead += sample->weight;
	} else if (sample->weight > waits->lead) {
		waits->stack = sample->stack;
		waits->lead = sample->weight - waits->lead;
	} else {
		waits->lead -= sample->weight;
	}
}

/* To be freed. */
static struct thread_waits *sum_waits(const struct profile *profile, uint32_t wall)
{
	struct thread_waits *threads = g_new0(struct thread_waits, profile->thread_count + 1);

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct sample *sample = &profile->samples[i];

		if (view_includes(profile, wall, sample))
			threads[sample->thread].total += sample->weight;
		if (is_blocked(sample))
			vote(&threads[sample->thread], sample);
	}
	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct sample *sample = &profile->samples[i];

		if (is_blocked(sample) && sample->stack == threads[sample->thread].stack)
			threads[sample->thread].under_stack += sample->weight;
	}
	return threads;
}

bool *idle_pool_threads(const struct profile *profile)
{
	bool *idle = g_new0(bool, profile->thread_count + 1), any_busy = false;
	g_autofree uint32_t *pool_sizes = NULL;
	g_autofree struct thread_waits *threads = NULL;
	uint32_t wall = 0;

	while (wall < profile->event_count && profile->events[wall].source != SELFPROF_SOURCE_WALL)
		wall++;
	if (wall == profile->event_count)
		return idle;
	threads = sum_waits(profile, wall);
	pool_sizes = g_new0(uint32_t, profile->stack_count + 1);
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		idle[i] = threads[i].total && threads[i].under_stack >= MIN_BLOCKED_SHARE * threads[i].total;
		pool_sizes[threads[i].stack] += idle[i];
	}
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		idle[i] &= pool_sizes[threads[i].stack] >= MIN_POOL;
		any_busy |= threads[i].total && !idle[i];
	}
	for (uint32_t i = 0; i < profile->thread_count; i++)
		idle[i] &= any_busy;
	return idle;
}
