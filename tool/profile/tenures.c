/* Each look says who held the lock while threads waited, and if the holder was blocked, where. A running
 * holder is given the nearest samples that it took while it held the lock. Its other holds do not count: they
 * may be many, and make nobody wait. */
#include "profile/tenures.h"
#include "base/containers.h"
#include "base/time_sort.h"
#include "profile/view.h"

/* A thread checks for this long after a look whether it holds a lock, so a sample can speak for as much. */
#define LONGEST_REACH_NS UINT64_C(1000000000)

enum { WIDEST_GAP = 4 }; /* looks */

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

/* Samples taken under a lock, in order of time. */
struct held_samples {
	const struct profile_sample *first, *end;
};

struct look_span {
	uint64_t from_ns, seen_ns, until_ns;
};

static int compare_threads(const void *left, const void *right, void *unused)
{
	const struct profile_sample *a = left, *b = right;

	(void)unused;
	return COMPARE(a->thread, b->thread);
}

static uint64_t thread_of(const struct profile_sample *sample)
{
	return sample->thread;
}

static uint64_t time_of(const struct profile_sample *sample)
{
	return sample->time_ns;
}

static const struct profile_sample *first_from(struct held_samples sorted, uint64_t least,
                                               uint64_t (*key)(const struct profile_sample *))
{
	while (sorted.first < sorted.end) {
		const struct profile_sample *middle = sorted.first + (sorted.end - sorted.first) / 2;

		if (key(middle) >= least)
			sorted.end = middle;
		else
			sorted.first = middle + 1;
	}
	return sorted.first;
}

/* A sample is an instant, but one that covers a long system call reaches back. */
static const struct profile_sample *find_nearest(const struct tenure_tracer *tracer, struct held_samples held,
                                                 uint64_t time_ns)
{
	const struct profile_sample *next = first_from(held, time_ns, time_of);
	uint64_t before_ns = next > held.first ? time_ns - next[-1].time_ns : UINT64_MAX,
		 after_ns = UINT64_MAX;

	if (next < held.end)
		after_ns = subtract_or_zero(
			next->time_ns - time_ns,
			subtract_or_zero(next->weight, tracer->profile->events[next->event].period));
	if (MIN(before_ns, after_ns) > LONGEST_REACH_NS)
		return NULL;
	return before_ns < after_ns ? next - 1 : next;
}

/* No sample without the lock can have come between this one and the one before. */
static bool follows_on(const struct profile_sample *sample)
{
	return sample->time_ns - sample[-1].time_ns < sample->weight + sample[-1].weight / 2;
}

/* The unbroken run of samples around the look shares the look's time, by their weights. */
static void add_running(const struct tenure_tracer *tracer, struct profile_lock *lock,
                        struct held_samples held, struct look_span span)
{
	const struct profile_sample *first = find_nearest(tracer, held, span.seen_ns), *last = first;
	double weight = 0, before = 0;
	uint64_t from_ns, length_ns, at_ns = span.from_ns;

	if (!first)
		return;
	while (first > held.first && first[-1].time_ns > span.from_ns && follows_on(first))
		first--;
	while (last + 1 < held.end && last[1].time_ns <= span.until_ns && follows_on(last + 1))
		last++;
	for (const struct profile_sample *sample = first; sample <= last; sample++)
		weight += sample->weight;
	/* The span lasts until the next look, which may be long after the waiting. */
	from_ns = MAX(span.from_ns,
	              MIN(span_start(first), subtract_or_zero(span.seen_ns, tracer->look_ns / 2)));
	length_ns = MIN(span.until_ns, MAX(last->time_ns, span.seen_ns + tracer->look_ns / 2)) - from_ns;
	for (const struct profile_sample *sample = first; sample <= last; sample++) {
		uint64_t next_ns = span.until_ns;

		before += sample->weight;
		if (sample < last)
			next_ns = MIN(next_ns, from_ns + (uint64_t)(length_ns * (before / weight)));
		add_tenure(lock, (struct lock_tenure){*sample, PROFILE_NONE}, at_ns, next_ns);
		at_ns = next_ns;
	}
}

/* For a holder in another process, which takes no notice of the lock. */
static const struct profile_lock *life_of(struct tenure_tracer *tracer, uint32_t thread)
{
	const struct profile *profile = tracer->profile;
	struct profile_lock *life = g_hash_table_lookup(tracer->lives, GUINT_TO_POINTER(thread));
	g_autofree struct profile_sample *own = NULL;
	size_t count = 0;
	uint64_t covered_ns = 0;

	if (life)
		return life;
	life = g_new0(struct profile_lock, 1);
	g_hash_table_insert(tracer->lives, GUINT_TO_POINTER(thread), life);
	for (size_t i = 0; i < profile->sample_count; i++)
		if (profile->samples[i].thread == thread &&
		    view_includes(profile, tracer->wall, &profile->samples[i]))
			ARRAY_ADD(own, count, profile->samples[i]);
	/* By their starts, since a wait may seem to end after the next few samples. */
	for (size_t i = 0; i < count; i++)
		own[i].time_ns = span_start(&own[i]);
	SORT_BY_TIME(own, count);
	for (size_t i = 0; i < count; i++) {
		/* Turns on a CPU and waits for one interleave, so their spans leave gaps. */
		bool joins = own[i].time_ns < covered_ns + WIDEST_GAP * tracer->look_ns;

		add_tenure(life, (struct lock_tenure){own[i], PROFILE_NONE},
		           joins ? covered_ns : own[i].time_ns, own[i].time_ns + own[i].weight);
		covered_ns = MAX(covered_ns, own[i].time_ns + own[i].weight);
	}
	return life;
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
	g_autofree struct profile_sample *by_thread = g_new(struct profile_sample, seen->sample_count + 1);
	const struct held_samples all = {by_thread, by_thread + seen->sample_count};

	SORT_BY_TIME(seen->looks, seen->look_count);
	SORT_BY_TIME(seen->samples, seen->sample_count);
	for (size_t i = 0; i < seen->sample_count; i++)
		by_thread[i] = seen->samples[i];
	g_qsort_with_data(by_thread, seen->sample_count, sizeof *by_thread, compare_threads, NULL);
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
		struct look_span span = {from_ns, 0, until_ns};

		if (from_ns >= until_ns || (look->tid && holder == PROFILE_NONE))
			continue;
		span.seen_ns =
			MAX(from_ns, MIN(until_ns, look->sample.time_ns + MIN(look->delay_ns, until_ns)));
		if (SELFPROF_SAMPLE_STATE(look->sample.bits) == SELFPROF_STATE_BLOCKED) {
			if (holder != PROFILE_NONE && look->sample.stack != PROFILE_NONE)
				add_tenure(lock, tenure, from_ns, until_ns);
		} else if (holder != PROFILE_NONE && profile->threads[holder].process != lock->process) {
			copy_tenures(lock, life_of(tracer, holder), from_ns, until_ns);
		} else if (holder != PROFILE_NONE) {
			add_running(tracer, lock,
			            (struct held_samples){first_from(all, holder, thread_of),
			                                  first_from(all, holder + 1, thread_of)},
			            span);
		} else if (seen->sample_count) { /* it was changing hands */
			add_running(tracer, lock,
			            (struct held_samples){seen->samples, seen->samples + seen->sample_count},
			            span);
		}
	}
}
