/* Least, median and most, for each function. */
#include "profile/spread.h"
#include "base/containers.h"

/* A member's weight in one stack, or in one function. */
struct share {
	uint32_t member, what;
	uint64_t weight;
};

struct shares {
	struct share *items;
	size_t count;
	GHashTable *index;
};

static void add_share(struct shares *shares, uint32_t member, uint32_t what, uint64_t weight)
{
	uint32_t index = index_map_get(shares->index, index_pair(member, what));

	if (index == INDEX_MISSING)
		index = index_map_put(
			shares->index, index_pair(member, what),
			ARRAY_ADD(shares->items, shares->count, (struct share){member, what, 0}));
	shares->items[index].weight += weight;
}

bool profile_has_ranks(const struct profile *profile)
{
	int64_t seen = -1;

	for (const struct profile_process *process = profile->processes;
	     process < profile->processes + profile->process_count; process++) {
		if (!process->selected || process->rank < 0)
			continue;
		if (seen >= 0 && seen != process->rank)
			return true;
		seen = process->rank;
	}
	return false;
}

/* A member is known by its first image. A launcher, which has no rank, is not one of the ranks. */
static uint32_t *find_members(const struct profile *profile, struct spread *spread)
{
	uint32_t *members = g_new(uint32_t, profile->process_count + 1);
	g_autoptr(GHashTable) firsts = index_map_new();

	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];
		uint64_t key = spread->by_rank ? (uint64_t)process->rank : i;

		if (!spread->by_rank && process->previous != PROFILE_NONE &&
		    members[process->previous] != PROFILE_NONE)
			key = members[process->previous];
		members[i] = PROFILE_NONE;
		if (!process->selected || (spread->by_rank && process->rank < 0))
			continue;
		members[i] = index_map_get(firsts, key);
		if (members[i] == INDEX_MISSING)
			members[i] = index_map_put(firsts, key, i);
	}
	spread->members = g_hash_table_size(firsts);
	return members;
}

static void share_among_callers(const struct profile *profile, struct shares *shares)
{
	struct shares functions = {g_new0(struct share, 1), 0, shares->index};
	g_autofree size_t *counted = g_new0(size_t, profile->function_count + 1);

	g_hash_table_remove_all(shares->index);
	for (size_t i = 0; i < shares->count; i++) {
		for (uint32_t at = shares->items[i].what; at != PROFILE_NONE;
		     at = profile->stacks[at].caller) {
			const struct location *location = &profile->locations[profile->stacks[at].location];

			for (uint32_t k = 0; k < location->frame_count; k++) {
				uint32_t function = profile->frames[location->first_frame + k].function;

				if (counted[function] != i + 1)
					add_share(&functions, shares->items[i].member, function,
					          shares->items[i].weight);
				counted[function] = i + 1;
			}
		}
	}
	g_free(shares->items);
	*shares = functions;
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->what != b->what)
		return COMPARE(a->what, b->what);
	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->member, b->member);
}

/* `first` begins `count` shares by falling weight; the other members have none. */
static struct spread_row summarize(const struct share *first, size_t count, uint32_t members)
{
	size_t high = (members - 1) / 2, low = members / 2;

	return (struct spread_row){
		.least = count == members ? first[count - 1].weight : 0,
		.median =
			((high < count ? first[high].weight : 0) + (low < count ? first[low].weight : 0)) / 2,
		.most = first->weight,
		.most_process = first->member,
	};
}

struct spread *spread_new(const struct profile *profile, uint32_t event, bool total, sample_test *test,
                          const void *data)
{
	struct spread *spread = g_new0(struct spread, 1);
	g_autoptr(GHashTable) index = index_map_new();
	struct shares shares = {g_new0(struct share, 1), 0, index};
	g_autofree uint32_t *members = NULL;

	spread->by_rank = profile_has_ranks(profile);
	spread->rows = g_new0(struct spread_row, profile->function_count + 1);
	members = find_members(profile, spread);
	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		uint32_t member = members[profile->threads[sample->thread].process];

		if (member != PROFILE_NONE && view_includes(profile, event, sample) &&
		    (!test || test(profile, sample, data)))
			add_share(
				&shares, member,
				total ? sample->stack
				      : profile_function_at(profile, profile->stacks[sample->stack].location),
				sample->weight);
	}
	if (total)
		share_among_callers(profile, &shares);
	qsort(shares.items, shares.count, sizeof(*shares.items), compare_shares);
	for (size_t first = 0, end = 0; first < shares.count; first = end) {
		while (end < shares.count && shares.items[end].what == shares.items[first].what)
			end++;
		spread->rows[shares.items[first].what] =
			summarize(&shares.items[first], end - first, spread->members);
	}
	g_free(shares.items);
	return spread;
}

void spread_free(struct spread *spread)
{
	if (spread)
		g_free(spread->rows);
	g_free(spread);
}
