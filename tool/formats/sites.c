/* Builds the tree of source lines. */
#include "formats/sites.h"

#include "base/containers.h"
#include "formats/tones.h"
#include <string.h>

static uint32_t *unset_indexes(size_t count)
{
	return memset(g_new(uint32_t, count + 1), 0xff, (count + 1) * sizeof(uint32_t));
}

struct site_tree *site_tree_new(const struct profile *profile)
{
	struct site_tree *tree = g_new(struct site_tree, 1);

	*tree = (struct site_tree){
		.profile = profile,
		.node_of_stack = unset_indexes(profile->stack_count),
		.site_of_frame = unset_indexes(profile->frame_count),
		.site_of_activity = unset_indexes(profile->activity_count),
		.tones = function_tones(profile),
		.function_index = unset_indexes(profile->function_count),
		.node_index = index_map_new(),
		.site_index = index_map_new(),
		.place_index = index_map_new(),
		.file_index = index_map_new(),
		.path = g_array_new(false, false, sizeof(uint32_t)),
	};
	ARRAY_ADD(tree->nodes, tree->node_count, (struct site_node){PROFILE_NONE, PROFILE_NONE, false});
	return tree;
}

void site_tree_free(struct site_tree *tree)
{
	g_free(tree->sites);
	g_free(tree->files);
	g_free(tree->nodes);
	g_free(tree->functions);
	g_free(tree->node_of_stack);
	g_free(tree->site_of_frame);
	g_free(tree->site_of_activity);
	g_free(tree->tones);
	g_free(tree->function_index);
	g_hash_table_unref(tree->node_index);
	g_hash_table_unref(tree->site_index);
	g_hash_table_unref(tree->place_index);
	g_hash_table_unref(tree->file_index);
	g_array_unref(tree->path);
	g_free(tree);
}

static uint32_t file_of(struct site_tree *tree, const struct profile_frame *frame)
{
	uint32_t file;

	if (!frame->raw_file)
		return PROFILE_NONE;
	file = index_find(tree->file_index, frame->file);
	if (file != INDEX_MISSING)
		return file;
	file = ARRAY_ADD(tree->files, tree->file_count, (struct site_file){frame->file, frame->raw_file});
	return index_store(tree->file_index, frame->file, file);
}

static uint32_t site_of(struct site_tree *tree, const struct profile_frame *frame)
{
	uint32_t *function = &tree->function_index[frame->function];
	struct site site = {.file = file_of(tree, frame)};
	uint32_t place, index;

	if (*function == PROFILE_NONE)
		*function = ARRAY_ADD(tree->functions, tree->function_count,
		                      (struct site_function){frame->function, tree->tones[frame->function]});
	site.function = *function;
	site.line = site.file == PROFILE_NONE ? 0 : frame->line;

	/* A key holds two numbers, so the file and the line are first made into one. */
	place = index_map_get(tree->place_index, index_pair(site.file, site.line));
	if (place == INDEX_MISSING)
		place = index_map_put(tree->place_index, index_pair(site.file, site.line),
		                      g_hash_table_size(tree->place_index));
	index = index_map_get(tree->site_index, index_pair(site.function, place));
	if (index != INDEX_MISSING)
		return index;
	index = ARRAY_ADD(tree->sites, tree->site_count, site);
	return index_map_put(tree->site_index, index_pair(site.function, place), index);
}

static uint32_t marker_site(struct site_tree *tree, uint32_t activity_index)
{
	const struct activity *activity = &tree->profile->activities[activity_index];
	uint32_t *site = &tree->site_of_activity[activity_index];

	if (*site == PROFILE_NONE) {
		struct site_function marker = {profile_function_at(tree->profile, activity->location),
		                               TONE_STATE + state_index(activity)};
		uint32_t function = ARRAY_ADD(tree->functions, tree->function_count, marker);

		*site = ARRAY_ADD(tree->sites, tree->site_count, (struct site){function, 0, PROFILE_NONE});
	}
	return *site;
}

static uint32_t child_of(struct site_tree *tree, uint32_t parent, uint32_t site, bool inlined)
{
	uint64_t key = index_pair(parent, site << 1 | inlined);
	uint32_t child = index_map_get(tree->node_index, key);

	if (child != INDEX_MISSING)
		return child;
	child = ARRAY_ADD(tree->nodes, tree->node_count, (struct site_node){parent, site, inlined});
	return index_map_put(tree->node_index, key, child);
}

/* Continues `node` through a location's frames, outermost first. */
static uint32_t descend(struct site_tree *tree, uint32_t node, uint32_t location_index)
{
	const struct location *location = &tree->profile->locations[location_index];

	for (uint32_t i = location->frame_count; i-- > 0;) {
		uint32_t frame = location->first_frame + i, *site = &tree->site_of_frame[frame];

		if (*site == PROFILE_NONE)
			*site = site_of(tree, &tree->profile->frames[frame]);
		node = child_of(tree, node, *site, i + 1 < location->frame_count);
	}
	return node;
}

uint32_t site_tree_add(struct site_tree *tree, const struct profile_sample *sample)
{
	const struct stack *stacks = tree->profile->stacks;
	uint32_t stack = sample->stack, node;

	for (; stack != PROFILE_NONE && tree->node_of_stack[stack] == PROFILE_NONE;
	     stack = stacks[stack].caller)
		g_array_append_val(tree->path, stack);
	node = stack == PROFILE_NONE ? 0 : tree->node_of_stack[stack];
	for (; tree->path->len; g_array_set_size(tree->path, tree->path->len - 1)) {
		stack = g_array_index(tree->path, uint32_t, tree->path->len - 1);
		node = tree->node_of_stack[stack] = descend(tree, node, stacks[stack].location);
	}
	return profile_marks_state(tree->profile, sample->stack, sample->activity)
	               ? child_of(tree, node, marker_site(tree, sample->activity), false)
	               : node;
}
