/* The looks say when the holder was blocked, and where. The rest of the time is shared among the nearest
 * samples that a thread took while it held the lock. No other sample counts, since a lock may change hands
 * many times between two looks. */
#include "profile/tenures.h"
#include "base/containers.h"
#include "base/time_sort.h"
#include "profile/view.h"

/* A thread checks for this long after a look whether it holds a lock, so a sample can speak for as much. */
#define LONGEST_REACH_NS UINT64_C(1000000000)

/* A holder that keeps a lock for this many looks must be among its samples. */
enum { LONG_TENURE = 8 };

struct tenure_tracer {
	const struct profile *profile;
	uint32_t wall;
	uint64_t look_ns;
	GHashTable *latest; /* a tid -> the last thread that has it */
	uint32_t *earlier;  /* for each thread, the one before with its tid */
	GHashTable *lives;  /* a thread -> a struct profile_lock whose tenures are all of its samples */
};

static void life_free(void *life)
{
	g_free(((struct profile_lock *)life)->tenures);
	g_free(life);
}

struct tenure_tracer *tenure_tracer_new(const struct profile *profile)
{
	struct tenure_tracer *tracer = g_new(struct tenure_tracer, 1);
	uint32_t wall = profile_wall_event(profile);

	*tracer = (struct tenure_tracer){
		profile,
		wall,
		wall == PROFILE_NONE ? 0 : MIN(profile->events[wall].period, LONGEST_REACH_NS),
		index_map_new(),
		g_new(uint32_t, profile->thread_count + 1),
		g_hash_table_new_full(NULL, NULL, NULL, life_free)};
	for (uint32_t i = 0; profile->lock_count && i < profile->thread_count; i++) {
		tracer->earlier[i] = index_map_get(tracer->latest, profile->threads[i].tid);
		index_map_put(tracer->latest, profile->threads[i].tid, i);
	}
	return tracer;
}

void tenure_tracer_free(struct tenure_tracer *tracer)
{
	g_hash_table_unref(tracer->latest);
	g_hash_table_unref(tracer->lives);
	g_free(tracer->earlier);
	g_free(tracer);
}

/* A look's time is set back to cover the wait that it found, so it may be before the holder's start. */
static uint32_t find_holder(const struct tenure_tracer *tracer, const struct profile_lock *lock,
                            const struct holder_look *look)
{
	const struct profile *profile = tracer->profile;
	uint32_t found = PROFILE_NONE;

	for (uint32_t i = index_map_get(tracer->latest, look->tid); i != INDEX_MISSING;
	     i = tracer->earlier[i]) {
		const struct profile_thread *thread = &profile->threads[i];
		const struct profile_process *ours = &profile->processes[lock->process],
					     *theirs = &profile->processes[thread->process];

		if (thread->end_ns >= look->sample.time_ns &&
		    thread->start_ns <= look->sample.time_ns + LONGEST_REACH_NS &&
		    theirs->host == ours->host && theirs->run_id == ours->run_id &&
		    (found == PROFILE_NONE || profile->threads[found].process != lock->process))
			found = i;
	}
	return found;
}

size_t tenure_after(const struct profile_lock *lock, uint64_t time_ns)
{
	size_t low = 0, high = lock->tenure_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lock->tenures[middle].sample.time_ns > time_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void add_tenure(struct profile_lock *lock, struct lock_tenure tenure, uint64_t from_ns,
                       uint64_t until_ns)
{
	if (from_ns >= until_ns)
		return;
	tenure.sample.time_ns = until_ns;
	tenure.sample.weight = until_ns - from_ns;
	ARRAY_ADD(lock->tenures, lock->tenure_count, tenure);
}

/* Samples within a look of each other share the time up to halfway to the next ones, by their weights. */
static struct profile_lock spread_samples(const struct tenure_tracer *tracer,
                                          const struct holder_sightings *seen)
{
	const struct profile_sample *samples = seen->samples;
	struct profile_lock spread = {0};
	uint64_t from_ns = 0;

	for (size_t first = 0, end; first < seen->sample_count; first = end) {
		double weight = 0, before = 0;
		uint64_t until_ns, last_ns, at_ns;

		for (end = first; end < seen->sample_count &&
		                  samples[end].time_ns <= samples[first].time_ns + tracer->look_ns;
		     end++)
			weight += samples[end].weight;
		last_ns = samples[end - 1].time_ns;
		at_ns = from_ns =
			MAX(from_ns, subtract_or_zero(span_start(&samples[first]), LONGEST_REACH_NS));
		until_ns = last_ns + LONGEST_REACH_NS;
		if (end < seen->sample_count)
			until_ns = MIN(until_ns,
			               last_ns + subtract_or_zero(span_start(&samples[end]), last_ns) / 2);
		for (size_t i = first; i < end; i++) {
			uint64_t next_ns;

			before += samples[i].weight;
			next_ns =
				MIN(until_ns, from_ns + (uint64_t)((until_ns - from_ns) * (before / weight)));
			add_tenure(&spread, (struct lock_tenure){samples[i], PROFILE_NONE}, at_ns, next_ns);
			at_ns = next_ns;
		}
		from_ns = until_ns;
	}
	return spread;
}

/* For a holder in another process, which takes no notice of the lock. */
static const struct profile_lock *life_of(struct tenure_tracer *tracer, uint32_t thread)
{
	const struct profile *profile = tracer->profile;
	struct profile_lock *life = g_hash_table_lookup(tracer->lives, GUINT_TO_POINTER(thread));
	g_autofree struct profile_sample *own = NULL;
	size_t count = 0;

	if (life)
		return life;
	life = g_new0(struct profile_lock, 1);
	g_hash_table_insert(tracer->lives, GUINT_TO_POINTER(thread), life);
	for (size_t i = 0; i < profile->sample_count; i++)
		if (profile->samples[i].thread == thread &&
		    view_includes(profile, tracer->wall, &profile->samples[i]))
			ARRAY_ADD(own, count, profile->samples[i]);
	SORT_BY_TIME(own, count);
	for (size_t i = 0; i < count; i++)
		add_tenure(life, (struct lock_tenure){own[i], PROFILE_NONE},
		           MAX(span_start(&own[i]), i ? own[i - 1].time_ns : 0), own[i].time_ns);
	return life;
}

static bool has_thread(const struct profile_lock *source, uint32_t thread, uint64_t from_ns,
                       uint64_t until_ns)
{
	for (size_t i = tenure_after(source, from_ns);
	     i < source->tenure_count && span_start(&source->tenures[i].sample) < until_ns; i++)
		if (source->tenures[i].sample.thread == thread)
			return true;
	return false;
}

static void copy_tenures(struct profile_lock *lock, const struct profile_lock *source, uint64_t from_ns,
                         uint64_t until_ns)
{
	for (size_t i = tenure_after(source, from_ns);
	     i < source->tenure_count && span_start(&source->tenures[i].sample) < until_ns; i++) {
		const struct lock_tenure *tenure = &source->tenures[i];

		add_tenure(lock, *tenure, MAX(from_ns, span_start(&tenure->sample)),
		           MIN(until_ns, tenure->sample.time_ns));
	}
}

void tenures_trace(struct tenure_tracer *tracer, struct profile_lock *lock, struct holder_sightings *seen)
{
	const struct profile *profile = tracer->profile;
	uint64_t first_ns = UINT64_MAX, last_ns = lock->waits[lock->wait_count - 1].time_ns;
	struct profile_lock running;

	SORT_BY_TIME(seen->looks, seen->look_count);
	SORT_BY_TIME(seen->samples, seen->sample_count);
	running = spread_samples(tracer, seen);
	for (size_t i = 0; i < lock->wait_count; i++)
		first_ns = MIN(first_ns, span_start(&lock->waits[i]));
	for (size_t i = 0; i < seen->look_count; i++) {
		const struct holder_look *look = &seen->looks[i];
		struct lock_tenure tenure = {look->sample, look->awaited};
		uint64_t from_ns =
			i ? look->sample.time_ns
			  : MAX(first_ns, subtract_or_zero(look->sample.time_ns, LONGEST_REACH_NS));
		uint64_t until_ns = i + 1 < seen->look_count ? look[1].sample.time_ns : last_ns;
		uint32_t holder = tenure.sample.thread = find_holder(tracer, lock, look);

		if (look->tid && holder == PROFILE_NONE)
			continue;
		if (SELFPROF_SAMPLE_STATE(look->sample.bits) == SELFPROF_STATE_BLOCKED) {
			if (holder != PROFILE_NONE && look->sample.stack != PROFILE_NONE)
				add_tenure(lock, tenure, from_ns, until_ns);
		} else if (holder != PROFILE_NONE && profile->threads[holder].process != lock->process) {
			copy_tenures(lock, life_of(tracer, holder), from_ns, until_ns);
		} else if (holder == PROFILE_NONE || until_ns < from_ns + LONG_TENURE * tracer->look_ns ||
		           has_thread(&running, holder, from_ns, until_ns)) {
			copy_tenures(lock, &running, from_ns, until_ns);
		}
	}
	g_free(running.tenures);
}
