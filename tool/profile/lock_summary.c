/* A holder that is blocked is named by its wait. One that runs is all over its critical section, so it is
 * named by the call that it makes from a function that takes the lock. */
#include "profile/lock_summary.h"
#include "base/containers.h"
#include "profile/lock_holders.h"
#include "profile/wait_words.h"
#include <string.h>

enum { LONGEST_CHAIN = 6, TAKER_DEPTH = 12 };

struct summing {
	const struct profile *profile;
	struct wait_places *places;
	GHashTable *takers;   /* a lock and a function that waits for it */
	GHashTable *sections; /* a lock and a holder's stack -> the part of it that is shown */
	GHashTable *numbers;  /* a pointer -> a number for it */
	GHashTable *parts;    /* see part_for */
	GHashTable *threads;  /* a summary and a thread */
};

static uint32_t number_of(GHashTable *table, uint64_t key)
{
	uint32_t number = index_map_get(table, key);

	return number != INDEX_MISSING ? number : index_map_put(table, key, g_hash_table_size(table));
}

static void part_clear(void *part)
{
	g_clear_pointer(&((struct lock_part *)part)->behind, g_array_unref);
}

static GArray *parts_new(void)
{
	GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct lock_part));

	g_array_set_clear_func(parts, part_clear);
	return parts;
}

/* The top bit keeps pairs of numbers apart from pointers. */
static uint32_t pair_number(struct summing *summing, uint32_t first, const void *second)
{
	return number_of(summing->numbers, index_pair(first | UINT32_C(1) << 31,
	                                              number_of(summing->numbers, (uintptr_t)second)));
}

static struct lock_part *part_for(struct summing *summing, GArray *parts, struct lock_part wanted)
{
	uint32_t what =
		pair_number(summing, pair_number(summing, wanted.activity, wanted.place), wanted.awaited);
	uint64_t key = index_pair(what, number_of(summing->numbers, (uintptr_t)parts));
	uint32_t index = index_map_get(summing->parts, key);

	if (index == INDEX_MISSING) {
		index = index_map_put(summing->parts, key, parts->len);
		g_array_append_val(parts, wanted);
	}
	return &g_array_index(parts, struct lock_part, index);
}

/* The innermost caller that does more than take a lock. */
static void note_taker(struct summing *summing, uint32_t lock, uint32_t stack)
{
	const struct profile *profile = summing->profile;

	for (int depth = 0; depth < TAKER_DEPTH && stack != PROFILE_NONE;
	     depth++, stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		uint32_t function = profile_outer_function(profile, location);

		if (!location_is_in_libc(profile, location) &&
		    !function_only_waits(&profile->functions[function])) {
			index_map_put(summing->takers, index_pair(lock, function), 0);
			return;
		}
	}
}

static uint32_t critical_section(struct summing *summing, uint32_t lock, uint32_t stack)
{
	const struct profile *profile = summing->profile;
	uint32_t section = index_map_get(summing->sections, index_pair(lock, stack));

	if (section != INDEX_MISSING)
		return section;
	section = stack;
	for (uint32_t at = stack, callee = stack; at != PROFILE_NONE;
	     callee = at, at = profile->stacks[at].caller) {
		const struct location *location = &profile->locations[profile->stacks[at].location];
		uint32_t function = profile_outer_function(profile, location);

		if (index_map_get(summing->takers, index_pair(lock, function)) != INDEX_MISSING) {
			section = callee;
			break;
		}
	}
	return index_map_put(summing->sections, index_pair(lock, stack), section);
}

static struct lock_part describe_holder(struct summing *summing, uint32_t lock,
                                        const struct lock_tenure *tenure)
{
	struct profile_sample sample;

	if (!tenure)
		return (struct lock_part){0};
	sample = tenure->sample;
	if (summing->profile->activities[sample.activity].state != SELFPROF_STATE_BLOCKED) {
		sample.stack = critical_section(summing, lock, sample.stack);
		sample.activity = 0;
	}
	return (struct lock_part){wait_place(summing->places, &sample), sample.activity,
	                          .awaited = tenure->awaited == PROFILE_NONE
	                                             ? NULL
	                                             : summing->profile->locks[tenure->awaited].name};
}

/* A stretch of the wait for one lock, on its way along the chain of holders. */
struct chain_step {
	GArray *parts;
	struct lock_stretch stretch;
	uint32_t locks[LONGEST_CHAIN], length;
};

static void add_holder(struct summing *summing, const struct chain_step *step, GArray *pending)
{
	const struct lock_tenure *tenure = step->stretch.tenure;
	struct lock_part *part = part_for(summing, step->parts,
	                                  describe_holder(summing, step->locks[step->length - 1], tenure));
	struct chain_step next = *step;
	g_autoptr(GArray) stretches = NULL;
	bool closes_cycle = false;

	part->weight += (step->stretch.until_ns - step->stretch.from_ns) * step->stretch.waiters;
	if (!tenure || !part->awaited)
		return;
	for (uint32_t i = 0; i < step->length; i++)
		closes_cycle |= step->locks[i] == tenure->awaited;
	part->closes_cycle |= closes_cycle;
	if (closes_cycle || step->length == LONGEST_CHAIN)
		return;
	next.parts = part->behind = part->behind ? part->behind : parts_new();
	next.locks[next.length++] = tenure->awaited;
	stretches = g_array_new(FALSE, FALSE, sizeof(struct lock_stretch));
	lock_stretch_split(stretches, &summing->profile->locks[tenure->awaited], step->stretch);
	for (guint i = 0; i < stretches->len; i++) {
		next.stretch = g_array_index(stretches, struct lock_stretch, i);
		g_array_append_val(pending, next);
	}
}

static void add_holders(struct summing *summing, struct lock_summary *summary, uint32_t lock)
{
	g_autoptr(GArray) stretches = lock_stretches_new(&summing->profile->locks[lock]);
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct chain_step));

	for (guint i = 0; i < stretches->len; i++) {
		struct chain_step step = {
			summary->holders, g_array_index(stretches, struct lock_stretch, i), {lock}, 1};
		uint64_t weight = (step.stretch.until_ns - step.stretch.from_ns) * step.stretch.waiters;

		summary->weight += weight;
		summary->unknown_weight += step.stretch.tenure ? 0 : weight;
		add_holder(summing, &step, pending);
		while (pending->len) {
			step = g_array_index(pending, struct chain_step, pending->len - 1);
			g_array_set_size(pending, pending->len - 1);
			add_holder(summing, &step, pending);
		}
	}
}

static void add_waiters(struct summing *summing, struct lock_summary *summary, uint32_t number,
                        uint32_t index)
{
	const struct profile_lock *lock = &summing->profile->locks[index];
	g_autoptr(GHashTable) stacks = index_map_new();

	for (const struct profile_sample *wait = lock->waits; wait < lock->waits + lock->wait_count; wait++) {
		struct lock_part part = {wait_place(summing->places, wait), .activity = wait->activity};

		part_for(summing, summary->waiters, part)->weight += wait->weight;
		summary->threads += g_hash_table_add(summing->threads,
		                                     (void *)(uintptr_t)index_pair(number, wait->thread));
		if (g_hash_table_add(stacks, GUINT_TO_POINTER(wait->stack)))
			note_taker(summing, index, wait->stack);
	}
}

static int compare_parts(const void *left, const void *right)
{
	return COMPARE(((const struct lock_part *)right)->weight, ((const struct lock_part *)left)->weight);
}

static void sort_parts(GArray *first)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	g_ptr_array_add(all, first);
	for (guint i = 0; i < all->len; i++) {
		GArray *parts = all->pdata[i];

		g_array_sort(parts, compare_parts);
		for (guint k = 0; k < parts->len; k++)
			if (g_array_index(parts, struct lock_part, k).behind)
				g_ptr_array_add(all, g_array_index(parts, struct lock_part, k).behind);
	}
}

static int compare_summaries(const void *left, const void *right)
{
	return COMPARE(((const struct lock_summary *)right)->weight,
	               ((const struct lock_summary *)left)->weight);
}

static void summary_clear(void *summary)
{
	g_array_unref(((struct lock_summary *)summary)->waiters);
	g_array_unref(((struct lock_summary *)summary)->holders);
}

/* Its name; or for one that has no name of its own, the place of its longest wait. */
static const char *pool_of(struct wait_places *places, const struct profile_lock *lock)
{
	const struct profile_sample *longest = lock->waits;

	if (!strstr(lock->name, "0x"))
		return lock->name;
	for (size_t i = 1; i < lock->wait_count; i++)
		longest = lock->waits[i].weight > longest->weight ? &lock->waits[i] : longest;
	return wait_place(places, longest);
}

GArray *lock_summaries_new(const struct profile *profile, struct wait_places *places, bool pooled)
{
	GArray *summaries = g_array_new(FALSE, FALSE, sizeof(struct lock_summary));
	g_autoptr(GHashTable) takers = index_map_new();
	g_autoptr(GHashTable) sections = index_map_new();
	g_autoptr(GHashTable) numbers = index_map_new();
	g_autoptr(GHashTable) parts = index_map_new();
	g_autoptr(GHashTable) threads = index_map_new();
	g_autoptr(GHashTable) names = index_map_new();
	g_autoptr(GHashTable) by_name = index_map_new();
	g_autofree uint32_t *summary_of = g_new0(uint32_t, profile->lock_count + 1);
	struct summing summing = {profile, places, takers, sections, numbers, parts, threads};

	g_array_set_clear_func(summaries, summary_clear);
	for (uint32_t i = 0; i < profile->lock_count; i++) {
		if (!profile->locks[i].wait_count)
			continue;
		summary_of[i] = number_of(by_name, (uintptr_t)(pooled ? pool_of(places, &profile->locks[i])
		                                                      : profile->locks[i].name));
		if (summary_of[i] == summaries->len)
			g_array_append_vals(summaries,
			                    &(struct lock_summary){profile->locks[i].name,
			                                           .waiters = parts_new(),
			                                           .holders = parts_new()},
			                    1);
		g_array_index(summaries, struct lock_summary, summary_of[i]).names +=
			g_hash_table_add(names, (void *)profile->locks[i].name);
		add_waiters(&summing, &g_array_index(summaries, struct lock_summary, summary_of[i]),
		            summary_of[i], i);
	}
	for (uint32_t i = 0; i < profile->lock_count; i++)
		if (profile->locks[i].wait_count)
			add_holders(&summing, &g_array_index(summaries, struct lock_summary, summary_of[i]),
			            i);
	for (guint i = 0; i < summaries->len; i++) {
		sort_parts(g_array_index(summaries, struct lock_summary, i).waiters);
		sort_parts(g_array_index(summaries, struct lock_summary, i).holders);
	}
	g_array_sort(summaries, compare_summaries);
	return summaries;
}
