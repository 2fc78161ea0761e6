/* Sums samples by stack, by function and into call trees. Each takes time in proportion to its input
 * and output, however deep the stacks are. */
#include "profile/view.h"
#include "base/containers.h"
#include <string.h>

struct tally *tally_new(const struct profile *profile, uint32_t event, sample_test *test, const void *data)
{
	struct tally *tally = g_new0(struct tally, 1);
	g_autofree uint32_t *running = g_new0(uint32_t, profile->stack_count); /* entry + 1, for activity 0 */
	g_autoptr(GHashTable) others = index_map_new();

	tally->entries = g_new0(struct tally_entry, 1);
	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		uint64_t key = index_pair(sample->stack, sample->activity);
		uint32_t index;

		if (!view_includes(profile, event, sample) || (test && !test(profile, sample, data)))
			continue;
		index = sample->activity ? index_map_get(others, key) : running[sample->stack] - 1;
		if (index == INDEX_MISSING) {
			index = ARRAY_ADD(tally->entries, tally->count,
			                  (struct tally_entry){sample->stack, sample->activity, {0, 0}});
			if (sample->activity)
				index_map_put(others, key, index);
			else
				running[sample->stack] = index + 1;
		}
		amount_add(&tally->entries[index].amount, (struct amount){1, sample->weight});
		amount_add(&tally->total, (struct amount){1, sample->weight});
	}
	return tally;
}

void tally_free(struct tally *tally)
{
	if (tally)
		g_free(tally->entries);
	g_free(tally);
}

static struct call_tree *tree_with_root(void)
{
	struct call_tree *tree = g_new0(struct call_tree, 1);

	ARRAY_ADD(tree->nodes, tree->count,
	          (struct call_node){PROFILE_NONE, PROFILE_NONE, PROFILE_NONE, PROFILE_NONE, .depth = 0});
	return tree;
}

static uint32_t add_node(struct call_tree *tree, uint32_t parent, uint32_t function, bool inlined)
{
	struct call_node node = {
		function,          parent, PROFILE_NONE, PROFILE_NONE, .depth = tree->nodes[parent].depth + 1,
		.inlined = inlined};

	return ARRAY_ADD(tree->nodes, tree->count, node);
}

struct tree_builder {
	const struct profile *profile;
	struct call_tree *tree;
	GHashTable *children; /* parent and function -> node */
	uint32_t *namesakes;  /* for CALL_TREE_BY_NAME: the first function with each one's name */
};

static uint32_t descend(struct tree_builder *builder, uint32_t node, uint32_t location_index)
{
	const struct location *location = &builder->profile->locations[location_index];

	for (uint32_t i = location->frame_count; i--;) {
		uint32_t function = builder->profile->frames[location->first_frame + i].function, child;
		bool inlined = i + 1 < location->frame_count;

		if (builder->namesakes)
			function = builder->namesakes[function];
		child = index_map_get(builder->children, index_pair(node, function));
		if (child == INDEX_MISSING)
			child = index_map_put(builder->children, index_pair(node, function),
			                      add_node(builder->tree, node, function, inlined));
		builder->tree->nodes[child].inlined &= inlined;
		node = child;
	}
	return node;
}

static uint32_t *find_namesakes(const struct profile *profile)
{
	uint32_t *namesakes = g_new(uint32_t, profile->function_count + 1);
	g_autoptr(GHashTable) firsts = index_map_new();

	for (uint32_t i = 0; i < profile->function_count; i++) {
		namesakes[i] = index_find(firsts, profile->functions[i].name);
		if (namesakes[i] == INDEX_MISSING)
			namesakes[i] = index_store(firsts, profile->functions[i].name, i);
	}
	return namesakes;
}

struct tree_order {
	const struct profile *profile;
	const struct call_node *nodes;
};

static int compare_siblings(const void *left, const void *right, void *data)
{
	const struct tree_order *order = data;
	const struct call_node *a = &order->nodes[*(const uint32_t *)left],
			       *b = &order->nodes[*(const uint32_t *)right];

	if (a->total.weight != b->total.weight)
		return COMPARE(b->total.weight, a->total.weight);
	return strcmp(order->profile->functions[a->function].name,
	              order->profile->functions[b->function].name);
}

static void link_children(const struct profile *profile, struct call_tree *tree)
{
	struct call_node *nodes = tree->nodes;
	g_autofree uint32_t *siblings = g_new(uint32_t, tree->count);

	for (uint32_t i = tree->count - 1; i; i--) {
		nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
		nodes[nodes[i].parent].first_child = i;
	}
	for (uint32_t i = 0; i < tree->count; i++) {
		uint32_t count = 0;

		for (uint32_t child = nodes[i].first_child; child != PROFILE_NONE;
		     child = nodes[child].next_sibling)
			siblings[count++] = child;
		if (count < 2)
			continue;
		g_qsort_with_data(siblings, count, sizeof(*siblings), compare_siblings,
		                  &(struct tree_order){profile, nodes});
		nodes[i].first_child = siblings[0];
		for (uint32_t k = 0; k < count; k++)
			nodes[siblings[k]].next_sibling = k + 1 < count ? siblings[k + 1] : PROFILE_NONE;
	}
}

static struct call_tree *top_down(const struct profile *profile, const struct tally *tally, unsigned flags)
{
	g_autoptr(GHashTable) children = index_map_new();
	g_autofree uint32_t *namesakes = flags & CALL_TREE_BY_NAME ? find_namesakes(profile) : NULL;
	g_autofree uint32_t *node_of = g_new0(uint32_t, profile->stack_count); /* at first, 1 where needed */
	struct tree_builder builder = {profile, tree_with_root(), children, namesakes};
	struct call_tree *tree = builder.tree;

	for (size_t i = 0; i < tally->count; i++)
		for (uint32_t at = tally->entries[i].stack; at != PROFILE_NONE && !node_of[at];
		     at = profile->stacks[at].caller)
			node_of[at] = 1;
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack *stack = &profile->stacks[i];

		if (node_of[i])
			node_of[i] =
				descend(&builder, stack->caller == PROFILE_NONE ? 0 : node_of[stack->caller],
			                stack->location);
	}
	for (size_t i = 0; i < tally->count; i++) {
		const struct tally_entry *entry = &tally->entries[i];
		uint32_t node = node_of[entry->stack];

		if (flags & CALL_TREE_STATES && profile_marks_state(profile, entry->stack, entry->activity))
			node = descend(&builder, node, profile->activities[entry->activity].location);
		amount_add(&tree->nodes[node].self, entry->amount);
		amount_add(&tree->nodes[node].total, entry->amount);
	}
	for (uint32_t i = tree->count - 1; i; i--)
		amount_add(&tree->nodes[tree->nodes[i].parent].total, tree->nodes[i].total);
	link_children(profile, tree);
	return tree;
}

/* The self time of one top-down node, on its way up to the root. */
struct climber {
	uint32_t at;       /* in the top-down tree */
	uint32_t inverted; /* the node that it has reached in the new one */
	struct amount amount;
};

struct call_tree *call_tree_invert(const struct profile *profile, const struct call_tree *source,
                                   uint64_t least_weight)
{
	struct call_tree *tree = tree_with_root();
	g_autofree struct climber *climbers = g_new(struct climber, source->count);
	g_autoptr(GHashTable) level = index_map_new();
	size_t count = 0;

	tree->nodes[0].total = source->nodes[0].total;
	for (uint32_t i = 1; i < source->count; i++)
		if (source->nodes[i].self.samples)
			climbers[count++] = (struct climber){i, 0, source->nodes[i].self};

	/* A level at a time, so that a node's total is known before anything climbs on from it. */
	while (count) {
		size_t kept = 0;

		for (struct climber *climber = climbers; climber < climbers + count; climber++) {
			const struct call_node *from = &source->nodes[climber->at];
			uint64_t key = index_pair(climber->inverted, from->function);
			uint32_t node = index_map_get(level, key);

			if (node == INDEX_MISSING)
				node = index_map_put(level, key,
				                     add_node(tree, climber->inverted, from->function, true));
			tree->nodes[node].inlined &= from->inlined;
			amount_add(&tree->nodes[node].total, climber->amount);
			climber->at = from->parent;
			climber->inverted = node;
		}
		for (size_t i = 0; i < count; i++) {
			struct call_node *node = &tree->nodes[climbers[i].inverted];

			if (climbers[i].at && node->total.weight >= least_weight)
				climbers[kept++] = climbers[i];
			else
				amount_add(&node->self, climbers[i].amount);
		}
		count = kept;
		g_hash_table_remove_all(level);
	}
	link_children(profile, tree);
	return tree;
}

struct call_tree *call_tree_new(const struct profile *profile, const struct tally *tally, unsigned flags)
{
	struct call_tree *tree = top_down(profile, tally, flags), *inverted;

	if (!(flags & CALL_TREE_INVERTED))
		return tree;
	inverted = call_tree_invert(profile, tree, 0);
	call_tree_free(tree);
	return inverted;
}

void call_tree_free(struct call_tree *tree)
{
	if (tree)
		g_free(tree->nodes);
	g_free(tree);
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool enter)
{
	if (enter && tree->nodes[node].first_child != PROFILE_NONE)
		return tree->nodes[node].first_child;
	while (node && tree->nodes[node].next_sibling == PROFILE_NONE)
		node = tree->nodes[node].parent;
	return tree->nodes[node].next_sibling;
}

static int compare_rows(const void *left, const void *right, void *profile)
{
	const struct function_row *a = left, *b = right;
	const struct function *functions = ((const struct profile *)profile)->functions;

	if (a->self.weight != b->self.weight)
		return COMPARE(b->self.weight, a->self.weight);
	if (a->total.weight != b->total.weight)
		return COMPARE(b->total.weight, a->total.weight);
	return strcmp(functions[a->function].name, functions[b->function].name);
}

GArray *function_table_of_tree(const struct profile *profile, const struct call_tree *tree)
{
	GArray *table = g_array_new(FALSE, FALSE, sizeof(struct function_row));
	g_autofree struct function_row *rows = g_new0(struct function_row, profile->function_count + 1);
	g_autofree uint32_t *outermost =
		g_new0(uint32_t, profile->function_count + 1); /* its latest such node */
	g_autofree uint32_t *path = g_new0(uint32_t, tree->count);

	for (uint32_t i = call_tree_next(tree, 0, true); i != PROFILE_NONE;
	     i = call_tree_next(tree, i, true)) {
		const struct call_node *node = &tree->nodes[i];
		uint32_t outer = outermost[node->function];

		path[node->depth] = i;
		amount_add(&rows[node->function].self, node->self);
		if (outer && tree->nodes[outer].depth < node->depth &&
		    path[tree->nodes[outer].depth] == outer)
			continue;
		outermost[node->function] = i;
		amount_add(&rows[node->function].total, node->total);
	}
	for (uint32_t i = 0; i < profile->function_count; i++) {
		rows[i].function = i;
		if (rows[i].total.samples && profile->functions[i].kind != FUNCTION_GROUP)
			g_array_append_val(table, rows[i]);
	}
	g_array_sort_with_data(table, compare_rows, (void *)profile);
	return table;
}

GArray *function_table_new(const struct profile *profile, const struct tally *tally)
{
	struct call_tree *tree = top_down(profile, tally, 0);
	GArray *table = function_table_of_tree(profile, tree);
	g_autofree uint32_t *row_of = g_new0(uint32_t, profile->function_count + 1);

	call_tree_free(tree);
	for (guint i = 0; i < table->len; i++)
		row_of[g_array_index(table, struct function_row, i).function] = i;
	for (size_t i = 0; i < tally->count; i++) {
		const struct tally_entry *entry = &tally->entries[i];
		uint32_t row = row_of[profile_function_at(profile, profile->stacks[entry->stack].location)];

		g_array_index(table, struct function_row, row)
			.state_weight[profile->activities[entry->activity].state] += entry->amount.weight;
	}
	return table;
}
