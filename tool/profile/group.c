/* Groups samples by giving their stacks a new root, which every view of stacks then shows. */
#include "base/cli.h"
#include "base/time_sort.h"
#include "profile/loading.h"
#include "profile/sample_filter.h"
#include <inttypes.h>
#include <string.h>

enum { MOST_TIME_STEPS = 2000, USUAL_TIME_STEPS = 20 };

enum group_kind {
	BY_THREAD,
	BY_THREAD_NAME,
	BY_PROCESS,
	BY_PROGRAM,
	BY_RANK,
	BY_HOST,
	BY_MODULE,
	BY_STATE,
	BY_LABEL,
	BY_TIME
};

struct grouping {
	enum group_kind kind;
	const char *label_key; /* NULL for all of a sample's labels */
	uint64_t step_ns;
	bool many_hosts;
};

static bool parse_step(const struct profile *profile, const char *text, uint64_t *step_ns, GError **error)
{
	uint64_t span_ns = profile->until_ns - profile->from_ns;

	/* 1, 2, 5, 10, 20, 50... milliseconds. */
	*step_ns = 1000000;
	for (int i = 0; !text && span_ns / *step_ns >= USUAL_TIME_STEPS; i++)
		*step_ns = i % 3 == 1 ? *step_ns / 2 * 5 : *step_ns * 2;
	if (text && (!parse_duration(text, step_ns) || *step_ns < 1000))
		return cli_set_error(error, "--by time:%s needs a step of 1us or more; try time:100ms", text);
	if (span_ns / *step_ns > MOST_TIME_STEPS)
		return cli_set_error(
			error,
			"--by time:%s makes more than %d groups; take a longer step, or a --time range", text,
			MOST_TIME_STEPS);
	return true;
}

static bool parse_grouping(struct profile *profile, const char *text, struct grouping *grouping,
                           GError **error)
{
	static const char *const names[] = {"thread", "thread-name", "process", "program", "rank",
	                                    "host",   "module",      "state",   "label",   "time"};
	size_t length = strcspn(text, ":=");
	const char *argument = text[length] ? text + length + 1 : NULL;

	for (size_t kind = 0; kind < G_N_ELEMENTS(names); kind++) {
		if (strlen(names[kind]) != length || g_ascii_strncasecmp(text, names[kind], length) != 0 ||
		    (argument && kind < BY_LABEL))
			continue;
		*grouping = (struct grouping){.kind = kind,
		                              .label_key = argument ? profile_text(profile, argument) : NULL};
		for (uint32_t i = 0; i < profile->process_count; i++)
			grouping->many_hosts |= profile->processes[i].host != profile->processes[0].host;
		return kind != BY_TIME || parse_step(profile, argument, &grouping->step_ns, error);
	}
	return cli_set_error(error, "cannot group by \"%s\"; try " GROUP_NAMES, text);
}

/* The innermost frame's module, or what stands for one. Each name has one address. */
static const char *module_name_of(const struct profile *profile, const struct profile_sample *sample)
{
	uint32_t location = profile->stacks[sample->stack].location;
	const struct function *function = &profile->functions[profile_function_at(profile, location)];

	switch (function->kind) {
	case FUNCTION_CODE:
		return profile->modules[profile->locations[location].module].name;
	case FUNCTION_PHASE:
		return function->name;
	case FUNCTION_INTERPRETED:
		return "[interpreted]";
	case FUNCTION_KERNEL:
		return "[kernel]";
	default:
		return "[unknown]";
	}
}

/* Samples with one key are in one group. */
static uint64_t key_of(const struct profile *profile, const struct grouping *grouping,
                       const struct profile_sample *sample)
{
	switch (grouping->kind) {
	case BY_MODULE:
		return (uintptr_t)module_name_of(profile, sample);
	case BY_STATE:
		return sample_is_placeholder(sample) ? UINT64_MAX : sample->activity;
	case BY_LABEL:
		return sample->label_set;
	case BY_TIME:
		return subtract_or_zero(sample->time_ns, 1) / grouping->step_ns;
	default:
		return sample->thread;
	}
}

static char *name_label(const struct profile *profile, const char *key, uint32_t label_set)
{
	const struct label_set *set = label_set == PROFILE_NONE ? NULL : &profile->label_sets[label_set];

	if (!key)
		return g_strdup(set ? set->text : "[no label]");
	for (uint32_t i = 0; set && i < set->count; i++)
		if (profile->labels[set->first + i].key == key)
			return g_strconcat(key, "=", profile->labels[set->first + i].value, NULL);
	return g_strdup_printf("[no %s]", key);
}

static char *name_time(uint64_t step, uint64_t step_ns)
{
	int decimals = 9;

	for (uint64_t rest = step_ns; decimals && rest % 10 == 0; rest /= 10)
		decimals--;
	return g_strdup_printf("%.*fs..%.*fs", decimals, step * (step_ns / 1e9), decimals,
	                       (step + 1) * (step_ns / 1e9));
}

static char *name_of(const struct profile *profile, const struct grouping *grouping,
                     const struct profile_sample *sample, uint64_t key)
{
	const struct profile_thread *thread = &profile->threads[sample->thread];
	const struct profile_process *process = &profile->processes[thread->process];
	const struct activity *activity = &profile->activities[sample->activity];
	const char *on = grouping->many_hosts ? " on " : "",
		   *host = grouping->many_hosts ? process->host : "";

	switch (grouping->kind) {
	case BY_THREAD:
		return g_strdup_printf("%s (%" PRIu32 "%s%s)", thread->name, thread->tid, on, host);
	case BY_THREAD_NAME:
		return g_strdup(thread->name);
	case BY_PROCESS:
		return g_strdup_printf("%s (%" PRIu32 "%s%s)", process->program, process->pid, on, host);
	case BY_PROGRAM:
		return g_strdup(process->program);
	case BY_RANK:
		return process->rank < 0 ? g_strdup("[no rank]")
		                         : g_strdup_printf("rank %" PRId64, process->rank);
	case BY_HOST:
		return g_strdup(process->host);
	case BY_MODULE:
		return g_strdup(module_name_of(profile, sample));
	case BY_STATE:
		if (sample_is_placeholder(sample))
			return g_strdup("[no state]");
		return activity->state == SELFPROF_STATE_BLOCKED
		               ? g_strconcat("blocked: ", wait_kind_name(activity->kind), NULL)
		               : g_strdup(state_name(activity->state));
	case BY_LABEL:
		return name_label(profile, grouping->label_key, sample->label_set);
	default:
		return name_time(key, grouping->step_ns);
	}
}

/* A wait that spans steps becomes one sample in each. */
static void split_waits(struct profile *profile, uint64_t step_ns)
{
	for (size_t i = 0, count = profile->sample_count; i < count; i++) {
		struct profile_sample wait = profile->samples[i];
		uint64_t start_ns = MAX(span_start(&wait), profile->from_ns);

		if (!profile->events[wait.event].measure->spans)
			continue;
		for (wait.time_ns = (start_ns / step_ns + 1) * step_ns;
		     wait.time_ns < profile->samples[i].time_ns; wait.time_ns += step_ns) {
			wait.weight = wait.time_ns - start_ns;
			profile->samples[i].weight -= wait.weight;
			ARRAY_ADD(profile->samples, profile->sample_count, wait);
			start_ns = wait.time_ns;
		}
	}
	SORT_BY_TIME(profile->samples, profile->sample_count);
}

/* `moved` maps a root and an old stack to the same stack under that root. */
static uint32_t move_under(struct profile *profile, uint32_t root, uint32_t stack, GHashTable *moved,
                           GArray *path)
{
	uint32_t result = INDEX_MISSING;

	g_array_set_size(path, 0);
	for (; stack != PROFILE_NONE &&
	       (result = index_map_get(moved, index_pair(root, stack))) == INDEX_MISSING;
	     stack = profile->stacks[stack].caller)
		g_array_append_val(path, stack);
	if (result == INDEX_MISSING)
		result = root;
	for (guint i = path->len; i--;) {
		stack = g_array_index(path, uint32_t, i);
		result = index_map_put(moved, index_pair(root, stack),
		                       profile_stack(profile, result, profile->stacks[stack].location));
	}
	return result;
}

static void apply(struct profile *profile, const struct grouping *grouping)
{
	g_autoptr(GHashTable) roots = index_map_new();
	g_autoptr(GHashTable) moved = index_map_new();
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	if (grouping->kind == BY_TIME)
		split_waits(profile, grouping->step_ns);
	for (size_t i = 0; i < profile->sample_count + profile->heap.block_count; i++) {
		struct profile_sample *sample =
			i < profile->sample_count ? &profile->samples[i]
						  : &profile->heap.blocks[i - profile->sample_count].sample;
		uint64_t key = key_of(profile, grouping, sample);
		uint32_t root = index_map_get(roots, key);

		if (root == INDEX_MISSING) {
			g_autofree char *name = name_of(profile, grouping, sample, key);

			root = index_map_put(roots, key,
			                     profile_stack(profile, PROFILE_NONE,
			                                   profile_marker(profile, FUNCTION_GROUP,
			                                                  *name ? name : "[no name]")));
		}
		sample->stack = move_under(profile, root, sample->stack, moved, path);
	}
}

bool profile_group(struct profile *profile, char *const *groups, GError **error)
{
	for (guint i = g_strv_length((char **)groups); i--;) {
		struct grouping grouping = {0};

		if (!parse_grouping(profile, groups[i], &grouping, error))
			return false;
		apply(profile, &grouping);
	}
	return true;
}
