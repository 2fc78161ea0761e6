/* Simplifies a call tree, cuts it into chains, and keeps the heaviest. */
#include "profile/branches.h"
#include "base/containers.h"

/* A chain goes on while a callee has this share of the weight at its start. */
#define CHAIN_SHARE 0.85
#define LEAST_SHARE 0.03

struct node {
	uint32_t function, parent;
	uint64_t weight;
};

struct chain {
	uint32_t first, last, length; /* nodes */
	uint32_t parent;              /* chain */
	uint64_t weight;
	bool shown;
};

static bool is_start(const char *name)
{
	static const char *const starts[] = {"_start",
	                                     "__libc_start_main",
	                                     "__libc_start_main_impl",
	                                     "__libc_start_call_main",
	                                     "main",
	                                     "start_thread",
	                                     "clone",
	                                     "clone3",
	                                     "__clone",
	                                     "__clone3",
	                                     "thread_start",
	                                     "runtime.goexit",
	                                     NULL};

	return g_strv_contains(starts, name);
}

static bool *find_telling_functions(const struct profile *profile)
{
	bool *telling = g_new0(bool, profile->function_count + 1);

	for (const struct location *location = profile->locations;
	     location < profile->locations + profile->location_count; location++) {
		for (uint32_t i = 0; i < location->frame_count; i++) {
			uint32_t index = profile->frames[location->first_frame + i].function;
			const struct function *function = &profile->functions[index];

			telling[index] |= location_is_named(location) && function->kind != FUNCTION_ROOT &&
			                  !function->machinery && !is_start(function->name);
		}
	}
	return telling;
}

/* Returns the count of nodes. The first is the root, and a parent precedes its children. */
static uint32_t simplify(const struct profile *profile, const struct call_tree *tree, struct node *nodes)
{
	g_autofree bool *telling = find_telling_functions(profile);
	g_autofree uint32_t *targets = g_new0(uint32_t, tree->count);
	g_autoptr(GHashTable) steps = index_map_new();
	uint32_t count = 1;

	nodes[0] = (struct node){PROFILE_NONE, 0, 0};
	for (uint32_t i = 1; i < tree->count; i++) {
		uint32_t function = tree->nodes[i].function, from = targets[tree->nodes[i].parent];
		uint32_t target = telling[function] ? index_map_get(steps, index_pair(from, function)) : from;

		if (target == INDEX_MISSING) {
			for (target = from; target && nodes[target].function != function;)
				target = nodes[target].parent;
			if (!target)
				nodes[target = count++] = (struct node){function, from, 0};
			index_map_put(steps, index_pair(from, function), target);
		}
		targets[i] = target;
		nodes[target].weight += tree->nodes[i].self.weight;
	}
	for (uint32_t i = count - 1; i; i--)
		nodes[nodes[i].parent].weight += nodes[i].weight;
	return count;
}

static GArray *cut_into_chains(const struct node *nodes, uint32_t count)
{
	GArray *chains = g_array_new(FALSE, FALSE, sizeof(struct chain));
	g_autofree uint32_t *chain_of = g_new(uint32_t, count);

	chain_of[0] = PROFILE_NONE;
	for (uint32_t i = 1; i < count; i++) {
		uint32_t above = chain_of[nodes[i].parent];
		struct chain *chain =
			above == PROFILE_NONE ? NULL : &g_array_index(chains, struct chain, above);

		chain_of[i] = above;
		if (nodes[i].weight < LEAST_SHARE * nodes[0].weight)
			continue;
		if (chain && nodes[i].weight >= CHAIN_SHARE * nodes[chain->first].weight) {
			chain->last = i;
			chain->length++;
			chain->weight = nodes[i].weight;
		} else {
			chain_of[i] = chains->len;
			g_array_append_vals(chains, &(struct chain){i, i, 1, above, nodes[i].weight, false},
			                    1);
		}
	}
	return chains;
}

/* The heaviest chain that is or is not `shown`: any whose parent is shown, or one directly under `parent`. */
static uint32_t heaviest(const GArray *chains, bool shown, const uint32_t *parent)
{
	const struct chain *all = (const struct chain *)chains->data;
	uint32_t best = PROFILE_NONE;

	for (uint32_t i = 0; i < chains->len; i++)
		if (all[i].shown == shown &&
		    (parent ? all[i].parent == *parent
		            : all[i].parent == PROFILE_NONE || all[all[i].parent].shown) &&
		    (best == PROFILE_NONE || all[i].weight > all[best].weight))
			best = i;
	return best;
}

GArray *branches_find(const struct profile *profile, const struct tally *tally, size_t most)
{
	struct call_tree *tree = call_tree_new(profile, tally, CALL_TREE_BY_NAME);
	g_autofree struct node *nodes = g_new(struct node, tree->count);
	g_autoptr(GArray) chains = cut_into_chains(nodes, simplify(profile, tree, nodes));
	struct chain *all = (struct chain *)chains->data;
	GArray *branches = g_array_new(FALSE, FALSE, sizeof(struct call_branch));
	uint32_t next, level = 0;

	call_tree_free(tree);
	for (size_t i = 0; i < most && (next = heaviest(chains, false, NULL)) != PROFILE_NONE; i++)
		all[next].shown = true;
	for (uint32_t at = PROFILE_NONE; (next = heaviest(chains, true, &at)) != PROFILE_NONE || level;) {
		if (next == PROFILE_NONE) {
			at = all[at].parent;
			level--;
			continue;
		}
		struct call_branch branch = {nodes[all[next].first].function, nodes[all[next].last].function,
		                             all[next].length, level++, all[next].weight};

		g_array_append_val(branches, branch);
		all[at = next].shown = false;
	}
	return branches;
}
