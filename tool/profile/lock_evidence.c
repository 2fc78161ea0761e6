/* A futex is a lock if a live thread was seen to hold it, or if the names on the waiter's stack say so. */
#include "profile/lock_evidence.h"
#include "base/time_sort.h"
#include "profile/idle.h"
#include "profile/loading.h"
#include "profile/scripts.h"
#include "profile/tenures.h"
#include "profile/wait_words.h"
#include <inttypes.h>
#include <string.h>

/* An address in one process image. */
struct lock_candidate {
	uint64_t address;
	uint32_t process;
	const char *name; /* of a global; otherwise NULL */
	bool has_holder, is_gil;
	uint32_t index; /* in profile.locks, or PROFILE_NONE */
	struct profile_sample *waits;
	size_t wait_count;
	struct holder_sightings sightings;
};

struct lock_evidence {
	struct profile *profile;
	GPtrArray *candidates;
	GHashTable *by_address; /* a candidate -> its place in the array */
	GHashTable *verdicts;   /* a stack and an activity -> whether they say that a wait is for a lock */
	GHashTable *globals;    /* a name -> where the first global of that name is */
	struct idle *idle;      /* found when first needed */
};

static guint candidate_hash(const void *key)
{
	const struct lock_candidate *candidate = key;

	return index_map_hash((void *)(candidate->address + candidate->process));
}

static gboolean candidate_equal(const void *left, const void *right)
{
	const struct lock_candidate *a = left, *b = right;

	return a->address == b->address && a->process == b->process;
}

static void candidate_free(void *pointer)
{
	struct lock_candidate *candidate = pointer;

	g_free(candidate->waits);
	g_free(candidate->sightings.looks);
	g_free(candidate->sightings.samples);
	g_free(candidate);
}

struct lock_evidence *lock_evidence_new(struct profile *profile)
{
	struct lock_evidence *evidence = g_new(struct lock_evidence, 1);

	*evidence = (struct lock_evidence){profile, g_ptr_array_new_with_free_func(candidate_free),
	                                   g_hash_table_new(candidate_hash, candidate_equal), index_map_new(),
	                                   .globals = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return evidence;
}

static uint32_t candidate_at(struct lock_evidence *evidence, uint32_t thread, uint64_t address)
{
	struct lock_candidate key = {address, evidence->profile->threads[thread].process,
	                             .index = PROFILE_NONE},
			      *fresh;
	uint32_t place = index_find(evidence->by_address, &key);

	if (place != INDEX_MISSING)
		return place;
	fresh = g_new(struct lock_candidate, 1);
	*fresh = key;
	g_ptr_array_add(evidence->candidates, fresh);
	return index_store(evidence->by_address, fresh, evidence->candidates->len - 1);
}

static bool is_said_to_be_for_lock(struct lock_evidence *evidence, const struct profile_sample *wait)
{
	const struct profile *profile = evidence->profile;
	uint64_t key = index_pair(wait->stack, wait->activity);
	uint32_t verdict = index_map_get(evidence->verdicts, key);

	if (verdict != INDEX_MISSING)
		return verdict;

	const struct activity *activity = &profile->activities[wait->activity];
	enum script_wait in_script = script_wait_of(profile, activity, wait->stack);
	return index_map_put(evidence->verdicts, key,
	                     in_script ? in_script == SCRIPT_LOCKS
	                               : activity->kind == WAIT_GIL ||
	                                         !g_str_has_prefix(activity->syscall, "futex") ||
	                                         stack_sleeps_for_lock(profile, wait->stack));
}

/* Many files have a static `lock`. */
static const char *name_global(struct lock_evidence *evidence, struct dump_names *names, uint64_t address)
{
	uint64_t offset;
	struct symbols_module *module = dump_names_module_at(names, address, &offset);
	g_autofree char *place = NULL, *longer = NULL;
	const char *name, *first;

	if (!module)
		return NULL;
	name = profile_text(evidence->profile, symbols_variable(module, offset)->frames[0].function);
	place = g_strdup_printf("%s+%" PRIx64, symbols_module_key(module), offset);
	first = g_hash_table_lookup(evidence->globals, name);
	if (!first)
		g_hash_table_insert(evidence->globals, (void *)name, g_steal_pointer(&place));
	if (!first || !strcmp(first, place))
		return name;
	longer = g_strdup_printf("%s at +0x%" PRIx64, name, offset);
	return profile_text(evidence->profile, longer);
}

void lock_evidence_add_wait(struct lock_evidence *evidence, struct dump_names *names,
                            const struct profile_sample *wait, const struct dump_subject *subject)
{
	struct lock_candidate *candidate;
	uint32_t place;

	if (!wait->weight || (!subject->size && !is_said_to_be_for_lock(evidence, wait)))
		return;
	place = candidate_at(evidence, wait->thread, subject->object);
	candidate = evidence->candidates->pdata[place];
	candidate->is_gil |= evidence->profile->activities[wait->activity].kind == WAIT_GIL;
	if (!candidate->wait_count && subject->object && !candidate->is_gil)
		candidate->name = name_global(evidence, names, subject->object);
	ARRAY_ADD(candidate->waits, candidate->wait_count, *wait);
}

void lock_evidence_add_hold(struct lock_evidence *evidence, const struct profile_sample *sample,
                            const struct dump_hold *hold)
{
	uint32_t awaited =
		hold->awaited ? candidate_at(evidence, sample->thread, hold->awaited) : PROFILE_NONE;
	uint32_t place = candidate_at(evidence, sample->thread, hold->lock);
	struct lock_candidate *candidate = evidence->candidates->pdata[place];
	struct holder_sightings *seen = &candidate->sightings;
	const struct measure *measure = evidence->profile->events[sample->event].measure;

	if (measure->waits)
		ARRAY_ADD(seen->looks, seen->look_count,
		          (struct holder_look){*sample, hold->holder_tid, awaited, hold->sample.weight});
	else if (measure->cpu_time && sample->stack != PROFILE_NONE && sample->weight)
		ARRAY_ADD(seen->samples, seen->sample_count, *sample);
	candidate->has_holder |= hold->holder_tid || measure->cpu_time;
}

/* Each process has its own GIL, and so may each interpreter in one. */
static const char *name_gil(struct profile *profile, const struct lock_candidate *candidate)
{
	g_autoptr(GString) name = g_string_new("GIL");

	if (profile->process_count > 1)
		g_string_append_printf(name, " of %" PRIu32, profile->processes[candidate->process].pid);
	for (uint32_t i = 0; i < profile->lock_count; i++)
		if (!strcmp(profile->locks[i].name, name->str))
			g_string_append_printf(name, " at 0x%" PRIx64, candidate->address);
	return profile_text(profile, name->str);
}

static const char *name_of(struct profile *profile, const struct lock_candidate *candidate)
{
	g_autofree char *name = NULL;

	if (candidate->is_gil)
		return name_gil(profile, candidate);
	if (candidate->name || !candidate->address)
		return profile_text(profile, candidate->name ? candidate->name : "[lock not known]");
	name = profile->process_count == 1 ? g_strdup_printf("0x%" PRIx64, candidate->address)
	                                   : g_strdup_printf("0x%" PRIx64 " in %" PRIu32, candidate->address,
	                                                     profile->processes[candidate->process].pid);
	return profile_text(profile, name);
}

/* A worker that still waits for work on a semaphore when the run ends has lost nothing. */
static bool is_parked_for_good(struct lock_evidence *evidence, const struct profile_sample *wait)
{
	if (evidence->profile->threads[wait->thread].ending == ENDING_EXITED)
		return false;
	if (!evidence->idle)
		evidence->idle = idle_find(evidence->profile, wait->event);
	return sample_is_idle(evidence->profile, wait, evidence->idle);
}

static void admit(struct lock_evidence *evidence, struct lock_candidate *candidate)
{
	struct profile *profile = evidence->profile;
	size_t kept = 0;

	for (size_t i = 0; i < candidate->wait_count; i++)
		if (candidate->has_holder || (is_said_to_be_for_lock(evidence, &candidate->waits[i]) &&
		                              !is_parked_for_good(evidence, &candidate->waits[i])))
			candidate->waits[kept++] = candidate->waits[i];
	if (!kept)
		return;
	SORT_BY_TIME(candidate->waits, kept);
	candidate->index =
		ARRAY_ADD(profile->locks, profile->lock_count,
	                  (struct profile_lock){name_of(profile, candidate), candidate->process,
	                                        g_steal_pointer(&candidate->waits), .wait_count = kept});
}

void lock_evidence_finish(struct lock_evidence *evidence)
{
	struct lock_candidate **candidates = (struct lock_candidate **)evidence->candidates->pdata;
	struct tenure_tracer *tracer;

	for (guint i = 0; i < evidence->candidates->len; i++)
		admit(evidence, candidates[i]);
	tracer = tenure_tracer_new(evidence->profile);
	for (guint i = 0; i < evidence->candidates->len; i++) {
		struct holder_sightings *seen = &candidates[i]->sightings;

		if (candidates[i]->index == PROFILE_NONE)
			continue;
		for (size_t k = 0; k < seen->look_count; k++)
			if (seen->looks[k].awaited != PROFILE_NONE)
				seen->looks[k].awaited = candidates[seen->looks[k].awaited]->index;
		tenures_trace(tracer, &evidence->profile->locks[candidates[i]->index], seen);
	}
	tenure_tracer_free(tracer);
	idle_free(evidence->idle);
	g_hash_table_unref(evidence->by_address);
	g_hash_table_unref(evidence->verdicts);
	g_hash_table_unref(evidence->globals);
	g_ptr_array_unref(evidence->candidates);
	g_free(evidence);
}
