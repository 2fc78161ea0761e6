/* Each way to choose frames is a pass down the tree of stacks, which visits each node once. */
#include "profile/frames.h"
#include "base/cli.h"
#include "profile/loading.h"
#include "profile/sample_filter.h"
#include <string.h>

enum { HIDDEN = 1, SHOWN = 2 };

/* What a pass has made of a stack so far. */
struct progress {
	uint32_t stack;
	bool anchored; /* a frame of the kind that the pass is about has been kept */
	/* A frame that is left out unless the stack ends before another is kept. */
	uint32_t spare_location, spare_frame;
};

struct pass {
	struct profile *profile;
	/* Whether to keep the frame. */
	bool (*visit)(const struct pass *pass, struct progress *progress, uint32_t location, uint32_t frame);
	const uint8_t *flags; /* of each function */
	GHashTable *parts;    /* a location's frames, as text -> the location that has just those */
};

bool frames_parse(const char *text, enum frames_choice *choice, GError **error)
{
	static const char *const names[] = {
		[FRAMES_ALL] = "all", [FRAMES_MINE] = "mine", [FRAMES_SCRIPT] = "script"};
	g_autofree char *word = g_strstrip(g_strdup(text));

	for (*choice = FRAMES_ALL; *choice <= FRAMES_SCRIPT; ++*choice)
		if (!g_ascii_strcasecmp(word, names[*choice]))
			return true;
	return cli_set_error(error, "--frames %s is not known; try all, mine or script", text);
}

static const struct function *function_of(const struct pass *pass, uint32_t frame)
{
	return &pass->profile->functions[pass->profile->frames[frame].function];
}

/* `frames` are some of the location's, innermost first. */
static uint32_t part_of(const struct pass *pass, uint32_t whole, const uint32_t *frames, uint32_t count)
{
	struct profile *profile = pass->profile;
	struct location part = profile->locations[whole];
	g_autoptr(GBytes) key = NULL;
	uint32_t index;

	if (count == part.frame_count)
		return whole;
	key = g_bytes_new(frames, count * sizeof(*frames));
	index = index_find(pass->parts, key);
	if (index != INDEX_MISSING)
		return index;
	part.first_frame = profile->frame_count;
	part.frame_count = count;
	for (uint32_t i = 0; i < count; i++)
		ARRAY_ADD(profile->frames, profile->frame_count, profile->frames[frames[i]]);
	return index_store(pass->parts, g_steal_pointer(&key),
	                   ARRAY_ADD(profile->locations, profile->location_count, part));
}

static void advance(const struct pass *pass, struct progress *progress, uint32_t location)
{
	struct location whole = pass->profile->locations[location];
	g_autofree uint32_t *kept = g_new(uint32_t, whole.frame_count);
	uint32_t first = whole.frame_count;

	for (uint32_t frame = whole.first_frame + whole.frame_count; frame-- > whole.first_frame;)
		if (!function_is_code(function_of(pass, frame)) ||
		    pass->visit(pass, progress, location, frame))
			kept[--first] = frame;
	if (first < whole.frame_count)
		progress->stack =
			profile_stack(pass->profile, progress->stack,
		                      part_of(pass, location, kept + first, whole.frame_count - first));
}

static uint32_t under_marker(struct profile *profile, uint32_t stack, const char *name)
{
	uint32_t marker = profile_marker(profile, FUNCTION_ROOT, name);

	return profile_stack(profile, stack, marker);
}

static uint32_t conclude(const struct pass *pass, const struct progress *progress)
{
	uint32_t stack = progress->stack;

	if (progress->spare_frame == PROFILE_NONE)
		return stack == PROFILE_NONE ? under_marker(pass->profile, stack, "[hidden]") : stack;
	if (!progress->anchored)
		stack = under_marker(pass->profile, stack, OTHER_CODE);
	return profile_stack(pass->profile, stack,
	                     part_of(pass, progress->spare_location, &progress->spare_frame, 1));
}

struct pass_outcome {
	const struct pass *pass;
	const struct progress *all; /* for each stack */
	uint32_t *results;          /* likewise, + 1 */
	bool keep_unanchored;
};

static void restack(const struct pass_outcome *outcome, struct profile_sample *sample)
{
	if (outcome->keep_unanchored && !outcome->all[sample->stack].anchored)
		return;
	if (!outcome->results[sample->stack])
		outcome->results[sample->stack] = conclude(outcome->pass, &outcome->all[sample->stack]) + 1;
	sample->stack = outcome->results[sample->stack] - 1;
}

/* With `keep_unanchored`, a stack that has none of the frames that the pass is about stays as it is. */
static void run_pass(struct pass pass, bool keep_unanchored)
{
	struct profile *profile = pass.profile;
	uint32_t count = profile->stack_count;
	g_autofree struct progress *all = g_new0(struct progress, count + 1);
	g_autofree uint32_t *results = g_new0(uint32_t, count + 1);
	const struct pass_outcome outcome = {&pass, all, results, keep_unanchored};
	g_autoptr(GHashTable) parts =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

	pass.parts = parts;
	for (uint32_t i = 0; i < count; i++) {
		struct stack stack = profile->stacks[i];

		all[i] = stack.caller != PROFILE_NONE
		                 ? all[stack.caller]
		                 : (struct progress){PROFILE_NONE, false, PROFILE_NONE, PROFILE_NONE};
		advance(&pass, &all[i], stack.location);
	}
	for (size_t i = 0; i < profile->sample_count; i++)
		restack(&outcome, &profile->samples[i]);
	for (size_t i = 0; i < profile->heap.block_count; i++)
		restack(&outcome, &profile->heap.blocks[i].sample);
	for (uint32_t i = 0; i < profile->lock_count; i++) {
		for (size_t k = 0; k < profile->locks[i].wait_count; k++)
			restack(&outcome, &profile->locks[i].waits[k]);
		for (size_t k = 0; k < profile->locks[i].tenure_count; k++)
			restack(&outcome, &profile->locks[i].tenures[k].sample);
	}
}

static bool visit_own(const struct pass *pass, struct progress *progress, uint32_t location, uint32_t frame)
{
	bool mine = function_of(pass, frame)->mine;

	if (mine) {
		progress->anchored = true;
		progress->spare_frame = PROFILE_NONE;
	} else if (!progress->anchored ||
	           (progress->spare_frame == PROFILE_NONE && !function_of(pass, frame)->machinery)) {
		progress->spare_location = location;
		progress->spare_frame = frame;
	}
	return mine;
}

static bool visit_script(const struct pass *pass, struct progress *progress, uint32_t location,
                         uint32_t frame)
{
	const struct function *function = function_of(pass, frame);

	(void)location;
	progress->anchored |= function->kind == FUNCTION_INTERPRETED;
	return progress->anchored && !function->machinery;
}

static bool visit_flagged(const struct pass *pass, struct progress *progress, uint32_t location,
                          uint32_t frame)
{
	(void)progress;
	(void)location;
	return pass->flags[pass->profile->frames[frame].function] == SHOWN;
}

/* A module's whole name stands for all of its functions. */
static bool flag_all(const struct profile *profile, char *const *patterns, uint8_t flag, uint8_t *flags,
                     GError **error)
{
	for (; patterns && *patterns; patterns++) {
		bool is_module = false;

		for (uint32_t i = 0; i < profile->function_count; i++) {
			uint32_t module = profile->functions[i].module;

			if (module != PROFILE_NONE && !strcmp(profile->modules[module].name, *patterns)) {
				flags[i] |= flag;
				is_module = true;
			}
		}
		if (!profile_flag_functions(profile, *patterns, flag, flags, is_module ? NULL : error) &&
		    !is_module)
			return false;
	}
	return true;
}

bool profile_choose_frames(struct profile *profile, enum frames_choice choice, char *const *hide,
                           char *const *show, GError **error)
{
	g_autofree uint8_t *flags = g_new0(uint8_t, profile->function_count + 1);

	memset(flags, show ? 0 : SHOWN, profile->function_count);
	if (!flag_all(profile, hide, HIDDEN, flags, error) || !flag_all(profile, show, SHOWN, flags, error))
		return false;
	if (choice == FRAMES_MINE)
		run_pass((struct pass){profile, visit_own, NULL, NULL}, false);
	if (choice == FRAMES_SCRIPT)
		run_pass((struct pass){profile, visit_script, NULL, NULL}, true);
	if (hide || show)
		run_pass((struct pass){profile, visit_flagged, flags, NULL}, false);
	return true;
}
