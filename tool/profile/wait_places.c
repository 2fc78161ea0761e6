/* A place is the call into libc, the last of the functions that only wait, and three callers. Where those
 * are common to waits that part further out, it goes on to where they part. */
#include "profile/wait_places.h"
#include "base/containers.h"
#include "profile/scripts.h"
#include "profile/wait_words.h"
#include <string.h>

enum { CALLERS_SHOWN = 3, MOST_CALLERS = 9, MOST_FRAMES = 32, WAITERS_SHOWN = 2 };

/* Waits have parted once this share of them has gone another way. */
#define PARTING_SHARE 0.2

struct wait_path {
	uint32_t activity;
	uint64_t weight;
	const char *text;
	const struct function *entry; /* into libc, or NULL */
	const struct function *frames[MOST_FRAMES];
	uint32_t count, first_caller;
	uint32_t nodes[MOST_CALLERS + 1]; /* in the tree of callers: its root, and one for each caller */
};

struct wait_places {
	const struct profile *profile;
	GArray *paths;
	GHashTable *by_stack;
	GArray *node_weights;
	GStringChunk *texts;
};

static void collect_frames(const struct profile *profile, uint32_t stack, struct wait_path *path)
{
	bool in_script = stack_is_in_script(profile, stack);

	for (; stack != PROFILE_NONE && path->count < MOST_FRAMES; stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		const struct profile_frame *frames = &profile->frames[location->first_frame];

		if (location_is_in_libc(profile, location)) {
			if (path->count)
				break;
			path->entry = &profile->functions[profile_outer_function(profile, location)];
			continue;
		}
		for (uint32_t i = 0; i < location->frame_count && path->count < MOST_FRAMES; i++) {
			const struct function *function = &profile->functions[frames[i].function];

			if (function->kind != FUNCTION_GROUP && !(in_script && function->machinery))
				path->frames[path->count++] = function;
		}
	}
}

/* An address tells a reader nothing, so it is kept only where hardly a frame has a name. */
static void drop_nameless(struct wait_path *path)
{
	uint32_t named = 0, kept = 0;

	for (uint32_t i = 0; i < path->count; i++)
		named += !function_is_nameless(path->frames[i]);
	if (named < CALLERS_SHOWN)
		return;
	for (uint32_t i = 0; i < path->count; i++)
		if (!function_is_nameless(path->frames[i]))
			path->frames[kept++] = path->frames[i];
	path->count = kept;
}

static struct wait_path *path_of(struct wait_places *places, const struct profile_sample *sample)
{
	uint64_t key = index_pair(sample->stack, sample->activity);
	uint32_t index = index_map_get(places->by_stack, key);

	if (index == INDEX_MISSING) {
		struct wait_path path = {.activity = sample->activity};

		collect_frames(places->profile, sample->stack, &path);
		drop_nameless(&path);
		while (path.first_caller < path.count && function_only_waits(path.frames[path.first_caller]))
			path.first_caller++;
		path.count = MIN(path.count, path.first_caller + MOST_CALLERS);
		index = index_map_put(places->by_stack, key, places->paths->len);
		g_array_append_val(places->paths, path);
	}
	return &g_array_index(places->paths, struct wait_path, index);
}

static void add_to_tree(struct wait_places *places, GHashTable *nodes, struct wait_path *path)
{
	uint32_t node = PROFILE_NONE;

	for (uint32_t depth = 0; depth <= path->count - path->first_caller; depth++) {
		uint64_t key = index_pair(node, depth ? path->frames[path->first_caller + depth - 1] -
		                                                places->profile->functions
		                                      : path->activity);

		node = index_map_get(nodes, key);
		if (node == INDEX_MISSING) {
			node = index_map_put(nodes, key, places->node_weights->len);
			g_array_set_size(places->node_weights, node + 1);
		}
		g_array_index(places->node_weights, uint64_t, node) += path->weight;
		path->nodes[depth] = node;
	}
}

struct wait_places *wait_places_new(const struct profile *profile, uint32_t event)
{
	struct wait_places *places = g_new(struct wait_places, 1);
	g_autoptr(GHashTable) nodes = index_map_new();

	*places = (struct wait_places){profile, g_array_new(FALSE, FALSE, sizeof(struct wait_path)),
	                               index_map_new(), g_array_new(FALSE, TRUE, sizeof(uint64_t)),
	                               g_string_chunk_new(4096)};
	for (size_t i = 0; i < profile->sample_count; i++)
		if (profile->samples[i].event == event)
			path_of(places, &profile->samples[i])->weight += profile->samples[i].weight;
	for (guint i = 0; i < places->paths->len; i++)
		add_to_tree(places, nodes, &g_array_index(places->paths, struct wait_path, i));
	return places;
}

void wait_places_free(struct wait_places *places)
{
	g_array_unref(places->paths);
	g_hash_table_unref(places->by_stack);
	g_array_unref(places->node_weights);
	g_string_chunk_free(places->texts);
	g_free(places);
}

/* How many callers it takes to reach the first at which this wait parts from others; 0 if it never does. */
static uint32_t parting_depth(const struct wait_places *places, const struct wait_path *path)
{
	const uint64_t *weights = (const uint64_t *)places->node_weights->data;

	/* Parting at the first caller shows that the waits differ, but not that this caller is no wrapper. */
	for (uint32_t depth = 2; path->weight && depth <= path->count - path->first_caller; depth++)
		if (weights[path->nodes[depth]] <= (1 - PARTING_SHARE) * weights[path->nodes[depth - 1]])
			return depth;
	return 0;
}

static void append(GString *text, const char *name)
{
	g_string_append_printf(text, "%s%s", text->len ? " < " : "", name);
}

static char *describe(const struct wait_places *places, const struct wait_path *path)
{
	GString *text = g_string_new(NULL);
	uint32_t depth = parting_depth(places, path);
	uint32_t from = path->first_caller > WAITERS_SHOWN ? path->first_caller - 1 : 0;
	uint32_t until = MIN(path->count, path->first_caller + MAX(depth, CALLERS_SHOWN));

	if (from)
		append(text, "...");
	else if (path->entry)
		append(text, path->entry->label);
	for (uint32_t i = from; i < until; i++) {
		bool skipped = depth > CALLERS_SHOWN + 1 && i > path->first_caller && i + 2 < until;

		if (!skipped || i == path->first_caller + 1)
			append(text, skipped ? "..." : path->frames[i]->label);
	}
	return g_string_free(text, FALSE);
}

const char *wait_place(struct wait_places *places, const struct profile_sample *sample)
{
	struct wait_path *path = path_of(places, sample);

	if (!path->text) {
		g_autofree char *text = describe(places, path);

		path->text = g_string_chunk_insert_const(places->texts, text);
	}
	return path->text;
}
