/* Counts a lock's waiters through time, and charges them to whoever held it. */
#include "profile/lock_holders.h"
#include "base/time_sort.h"
#include "profile/loading.h"
#include "profile/tenures.h"
#include <string.h>

/* A sample weighs more than the time that it spans, so a range of time cannot cut it. Samples end on round
 * times instead, which are this far apart unless that would make too many. */
#define FINEST_STEP_NS UINT64_C(10000000)
enum { MOST_STEPS = 10000, MOST_PIECES = 200000 };

struct queue_change {
	uint64_t time_ns;
	uint32_t thread;
	bool comes;
};

void lock_stretch_split(GArray *stretches, const struct profile_lock *lock, struct lock_stretch whole)
{
	for (size_t i = tenure_after(lock, whole.from_ns); whole.from_ns < whole.until_ns;) {
		const struct lock_tenure *next = i < lock->tenure_count ? &lock->tenures[i] : NULL;
		uint64_t start_ns = next ? span_start(&next->sample) : UINT64_MAX;
		struct lock_stretch part = whole;

		part.tenure = start_ns <= whole.from_ns ? &lock->tenures[i++] : NULL;
		whole.from_ns = part.until_ns =
			MIN(whole.until_ns, part.tenure ? part.tenure->sample.time_ns : start_ns);
		g_array_append_val(stretches, part);
	}
}

GArray *lock_stretches_new(const struct profile_lock *lock)
{
	GArray *stretches = g_array_new(FALSE, FALSE, sizeof(struct lock_stretch));
	size_t count = 2 * lock->wait_count;
	g_autofree struct queue_change *changes = g_new(struct queue_change, count + 1);
	struct lock_stretch stretch = {0};

	for (size_t i = 0; i < lock->wait_count; i++) {
		changes[2 * i] =
			(struct queue_change){span_start(&lock->waits[i]), lock->waits[i].thread, true};
		changes[2 * i + 1] = (struct queue_change){lock->waits[i].time_ns, 0, false};
	}
	SORT_BY_TIME(changes, count);
	for (size_t i = 0; i < count; i++) {
		stretch.until_ns = changes[i].time_ns;
		if (stretch.waiters)
			lock_stretch_split(stretches, lock, stretch);
		stretch.from_ns = stretch.until_ns;
		stretch.waiters += changes[i].comes ? 1 : -1;
		stretch.waiter = changes[i].comes ? changes[i].thread : stretch.waiter;
	}
	return stretches;
}

static uint64_t choose_step(const struct profile *profile)
{
	double waited_ns = 0;
	uint64_t step_ns = FINEST_STEP_NS;

	for (const struct profile_lock *lock = profile->locks; lock < profile->locks + profile->lock_count;
	     lock++)
		for (size_t i = 0; i < lock->wait_count; i++)
			waited_ns += lock->waits[i].time_ns - span_start(&lock->waits[i]);
	while (step_ns < UINT64_MAX / 100 &&
	       ((profile->until_ns - profile->from_ns) / step_ns > MOST_STEPS ||
	        MIN(waited_ns, (double)profile->until_ns * profile->lock_count) / step_ns > MOST_PIECES))
		step_ns *= 10;
	return step_ns;
}

static uint32_t label_with_lock(struct profile *profile, GHashTable *known, uint32_t set, const char *name)
{
	uint32_t index = index_map_get(known, set);
	g_autoptr(GString) pairs = NULL;

	if (index != INDEX_MISSING)
		return index;
	pairs = g_string_new(NULL);
	for (uint32_t i = 0; set != PROFILE_NONE && i < profile->label_sets[set].count; i++) {
		const struct label *label = &profile->labels[profile->label_sets[set].first + i];

		if (strcmp(label->key, "lock") != 0)
			g_string_append_printf(pairs, "%s%c%s%c", label->key, 0, label->value, 0);
	}
	g_string_append_printf(pairs, "lock%c%s%c", 0, name, 0);
	return index_map_put(known, set,
	                     profile_label_set(profile, &(struct dump_labels){pairs->str, pairs->len}));
}

static bool continues(const struct profile_sample *last, const struct profile_sample *next, uint64_t step_ns)
{
	return samples_are_alike(last, next) &&
	       (last->time_ns - 1) / step_ns == (next->time_ns - 1) / step_ns;
}

static void add_lock(GArray *samples, struct profile *profile, const struct profile_lock *lock,
                     uint64_t step_ns)
{
	g_autoptr(GArray) stretches = lock_stretches_new(lock);
	g_autoptr(GHashTable) label_sets = index_map_new();

	for (guint i = 0; i < stretches->len; i++) {
		const struct lock_stretch *stretch = &g_array_index(stretches, struct lock_stretch, i);
		struct profile_sample sample =
			stretch->tenure ? stretch->tenure->sample
					: profile_placeholder(profile, HOLDER_NOT_KNOWN, stretch->waiter);

		sample.label_set = label_with_lock(profile, label_sets, sample.label_set, lock->name);
		for (uint64_t at_ns = stretch->from_ns; at_ns < stretch->until_ns; at_ns = sample.time_ns) {
			struct profile_sample *last =
				samples->len
					? &g_array_index(samples, struct profile_sample, samples->len - 1)
					: NULL;

			sample.time_ns = MIN(stretch->until_ns, (at_ns / step_ns + 1) * step_ns);
			sample.weight = (sample.time_ns - at_ns) * stretch->waiters;
			if (last && continues(last, &sample, step_ns)) {
				last->time_ns = sample.time_ns;
				last->weight += sample.weight;
			} else {
				g_array_append_val(samples, sample);
			}
		}
	}
}

GArray *lock_holder_samples_new(struct profile *profile)
{
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	uint64_t step_ns = choose_step(profile);

	for (uint32_t i = 0; i < profile->lock_count; i++)
		add_lock(samples, profile, &profile->locks[i], step_ns);
	return samples;
}
