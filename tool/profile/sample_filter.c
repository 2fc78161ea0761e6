/* Removes the samples, marks and readings that a filter does not select. */
#include "profile/sample_filter.h"
#include "base/cli.h"
#include "base/readable.h"
#include "profile/heap_levels.h"
#include "profile/loading.h"
#include "profile/namesakes.h"
#include "profile/process_filter.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FOCUSED = 1, IGNORED = 2 };

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = {{"", 1e9},  {"ns", 1},   {"us", 1e3},   {"ms", 1e6},
	             {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 36e11}};
	char *end;
	double value = g_ascii_strtod(text, &end);

	if (end == text || !(value >= 0))
		return false;
	end += strspn(end, " ");
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (!g_ascii_strcasecmp(end, units[i].name) && value * units[i].ns < 0x1p62) {
			*nanoseconds = llround(value * units[i].ns);
			return true;
		}
	}
	return false;
}

/* Names in the profile are escaped, so a pattern matches whether it is typed raw or as shown. */
static bool name_matches(const char *pattern, const char *name)
{
	g_autofree char *safe = text_safe(pattern);

	return !strcmp(safe, name) || g_pattern_match_simple(safe, name);
}

static bool number_matches(const char *pattern, uint64_t number)
{
	guint64 wanted;

	return g_ascii_string_to_unsigned(pattern, 10, 0, UINT64_MAX, &wanted, NULL) && wanted == number;
}

static bool thread_matches(char *const *patterns, const struct profile_thread *thread)
{
	for (; *patterns; patterns++)
		if (number_matches(*patterns, thread->tid) || name_matches(*patterns, thread->name))
			return true;
	return false;
}

static bool label_matches(const char *pattern, const struct label *label)
{
	g_autofree char *pair = g_strconcat(label->key, "=", label->value, NULL);

	return name_matches(pattern, pair) || name_matches(pattern, label->key);
}

static bool has_same_key(const char *a, const char *b)
{
	size_t length = strcspn(a, "=");

	return length == strcspn(b, "=") && !strncmp(a, b, length);
}

static bool label_set_matches(char *const *patterns, const struct profile *profile,
                              const struct label_set *set)
{
	for (char *const *required = patterns; *required; required++) {
		bool found = false;

		for (char *const *pattern = patterns; *pattern && !found; pattern++)
			for (uint32_t i = 0; i < set->count && !found; i++)
				found = has_same_key(*required, *pattern) &&
				        label_matches(*pattern, &profile->labels[set->first + i]);
		if (!found)
			return false;
	}
	return true;
}

/* As a regular expression, a marker's name would be a class that matches almost anything. */
static bool names_marker(const struct profile *profile, const char *pattern)
{
	static const char *const starts[] = {"[kernel",
	                                     "[runnable",
	                                     "[blocked",
	                                     "[cut",
	                                     "[incomplete",
	                                     "[not seen",
	                                     "[unknown",
	                                     "[guessed",
	                                     "[exec",
	                                     "[loader]",
	                                     "[exit",
	                                     "[fork]",
	                                     "[profiler",
	                                     "[other code]",
	                                     "[nothing running",
	                                     "[holder not known"};

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
		if (g_str_has_prefix(pattern, starts[i]))
			return true;
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (profile->functions[i].kind == FUNCTION_PHASE &&
		    !strcmp(profile->functions[i].name, pattern))
			return true;
	return false;
}

bool profile_flag_functions(const struct profile *profile, const char *typed, uint8_t flag, uint8_t *flags,
                            GError **error)
{
	g_autofree char *pattern = text_safe(typed);
	g_autoptr(GError) problem = NULL;
	bool marker = names_marker(profile, pattern), found = false;
	g_autoptr(GRegex) regex = marker ? NULL : g_regex_new(pattern, 0, 0, &problem);

	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function *function = &profile->functions[i];

		if (marker ? g_str_has_prefix(function->name, pattern)
		           : namesakes_is_called(function, pattern) || !strcmp(function->label, pattern) ||
		                     (regex && function_is_code(function) &&
		                      (g_regex_match(regex, function->name, 0, NULL) ||
		                       (function->short_name &&
		                        g_regex_match(regex, function->short_name, 0, NULL))))) {
			flags[i] |= flag;
			found = true;
		}
	}
	if (problem && !found)
		return cli_set_error(error, "%s is neither a function's name nor a regular expression (%s)",
		                     pattern, problem->message);
	return true;
}

/* FOCUSED and IGNORED, for each stack and then for each activity. */
static uint8_t *flag_stacks(const struct profile *profile, const struct filter *filter, GError **error)
{
	g_autofree uint8_t *functions = g_new0(uint8_t, profile->function_count + 1);
	uint8_t *flags;

	for (char **pattern = filter->focus; pattern && *pattern; pattern++)
		if (!profile_flag_functions(profile, *pattern, FOCUSED, functions, error))
			return NULL;
	for (char **pattern = filter->ignore; pattern && *pattern; pattern++)
		if (!profile_flag_functions(profile, *pattern, IGNORED, functions, error))
			return NULL;
	flags = g_new0(uint8_t, profile->stack_count + profile->activity_count);
	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack *stack = &profile->stacks[i];
		const struct location *location = &profile->locations[stack->location];

		flags[i] = stack->caller != PROFILE_NONE ? flags[stack->caller] : filter->focus ? 0 : FOCUSED;
		for (uint32_t k = 0; k < location->frame_count; k++)
			flags[i] |= functions[profile->frames[location->first_frame + k].function];
	}
	for (uint32_t i = 1; i < profile->activity_count; i++)
		flags[profile->stack_count + i] =
			functions[profile_function_at(profile, profile->activities[i].location)];
	return flags;
}

/* An empty bound leaves *time_ns as it is. A mark is the first of its name at or after `after_ns`. */
static bool parse_bound(const struct profile *profile, char *text, uint64_t after_ns, uint64_t *time_ns)
{
	g_strstrip(text);
	if (!*text || parse_duration(text, time_ns))
		return true;
	for (size_t i = 0; i < profile->mark_count; i++) {
		if (profile->marks[i].time_ns >= after_ns && name_matches(text, profile->marks[i].name)) {
			*time_ns = profile->marks[i].time_ns;
			return true;
		}
	}
	return false;
}

static bool parse_range(const struct profile *profile, const char *text, uint64_t range[2], GError **error)
{
	g_auto(GStrv) bounds = profile_split_range(text);

	if (g_strv_length(bounds) != 2 || !parse_bound(profile, bounds[0], 0, &range[0]) ||
	    !parse_bound(profile, bounds[1], range[0] + 1, &range[1]))
		return cli_set_error(
			error,
			"--time %s is not a range of times or of marks in this profile; try 1.5s..3s, 2s.. or ..500ms",
			text);
	if (range[0] >= range[1])
		return cli_set_error(error, "--time %s does not end after it starts", text);
	return true;
}

/* A range leaves out its start and includes its end, as a sample stands for the time before it. */
static bool is_within(const uint64_t range[2], uint64_t time_ns)
{
	return (time_ns > range[0] || !range[0]) && time_ns <= range[1];
}

static bool clip_to_range(const struct profile *profile, struct profile_sample *sample,
                          const uint64_t range[2])
{
	uint64_t start_ns = span_start(sample);

	if (!profile->events[sample->event].measure->spans ||
	    (start_ns >= range[0] && sample->time_ns <= range[1]))
		return is_within(range, sample->time_ns);
	sample->time_ns = MIN(sample->time_ns, range[1]);
	sample->weight = subtract_or_zero(sample->time_ns, MAX(start_ns, range[0]));
	return sample->weight;
}

struct sieve {
	const uint8_t *flags;
	const uint64_t *range;
	const bool *wanted_sets; /* NULL if labels do not matter */
};

static bool passes(const struct profile *profile, const struct sieve *sieve, struct profile_sample *sample)
{
	return profile->threads[sample->thread].selected &&
	       (sieve->flags[sample->stack] | sieve->flags[profile->stack_count + sample->activity]) ==
	               FOCUSED &&
	       (!sieve->wanted_sets ||
	        (sample->label_set != PROFILE_NONE && sieve->wanted_sets[sample->label_set])) &&
	       clip_to_range(profile, sample, sieve->range);
}

static size_t sift(const struct profile *profile, const struct sieve *sieve, struct profile_sample *samples,
                   size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (passes(profile, sieve, &samples[i]))
			samples[kept++] = samples[i];
	return kept;
}

/* A cycle stays whole if any of its waits passes. */
static void sift_deadlocks(struct profile *profile, const struct sieve *sieve)
{
	uint32_t kept = 0, whole = 0;
	bool wanted = false;

	for (uint32_t i = 0; i < profile->deadlocked_count; i++) {
		struct deadlocked_thread member = profile->deadlocked[kept++] = profile->deadlocked[i];

		wanted |= passes(profile, sieve, &member.wait);
		if (member.is_last) {
			whole = kept = wanted ? kept : whole;
			wanted = false;
		}
	}
	profile->deadlocked_count = kept;
}

/* A block from before the range may be live within it. */
static void sift_blocks(struct profile *profile, struct sieve sieve)
{
	struct profile_heap *heap = &profile->heap;
	size_t kept = 0;

	sieve.range = (const uint64_t[]){0, UINT64_MAX};
	for (size_t i = 0; i < heap->block_count; i++)
		if (passes(profile, &sieve, &heap->blocks[i].sample))
			heap->blocks[kept++] = heap->blocks[i];
	heap->block_count = kept;
}

static void filter_samples(struct profile *profile, const struct filter *filter, const uint8_t *flags,
                           const uint64_t range[2])
{
	g_autofree bool *wanted_sets = g_new0(bool, profile->label_set_count + 1);
	const struct sieve sieve = {flags, range, filter->labels ? wanted_sets : NULL};

	for (uint32_t i = 0; filter->labels && i < profile->label_set_count; i++)
		wanted_sets[i] = label_set_matches(filter->labels, profile, &profile->label_sets[i]);
	profile->sample_count = sift(profile, &sieve, profile->samples, profile->sample_count);
	for (uint32_t i = 0; i < profile->lock_count; i++)
		profile->locks[i].wait_count =
			sift(profile, &sieve, profile->locks[i].waits, profile->locks[i].wait_count);
	sift_deadlocks(profile, &sieve);
	sift_blocks(profile, sieve);
}

static void filter_timeline(struct profile *profile, const uint64_t range[2])
{
	size_t kept = 0;

	for (size_t i = 0; i < profile->mark_count; i++) {
		const struct mark *mark = &profile->marks[i];

		if (mark->time_ns >= range[0] && mark->time_ns <= range[1] &&
		    profile->processes[mark->process].selected &&
		    (mark->thread == PROFILE_NONE || profile->threads[mark->thread].selected))
			profile->marks[kept++] = *mark;
	}
	profile->mark_count = kept;
	kept = 0;
	for (size_t i = 0; i < profile->reading_count; i++)
		if (is_within(range, profile->readings[i].time_ns) &&
		    profile->processes[profile->readings[i].process].selected)
			profile->readings[kept++] = profile->readings[i];
	profile->reading_count = kept;
}

static const char *describe(struct profile *profile, const struct filter *filter)
{
	const char *time[] = {filter->time, NULL};
	const struct {
		const char *option;
		const char *const *values;
	} parts[] = {
		{"process", (const char *const *)filter->processes},
		{"thread", (const char *const *)filter->threads},
		{"label", (const char *const *)filter->labels},
		{"time", time},
		{"focus", (const char *const *)filter->focus},
		{"ignore", (const char *const *)filter->ignore},
	};
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		for (const char *const *value = parts[i].values; value && *value; value++)
			g_string_append_printf(text, "%s--%s %s", text->len ? " " : "", parts[i].option,
			                       *value);
	return profile_text(profile, text->str);
}

bool profile_settle_heap(struct profile *profile, const struct filter *filter, GError **error)
{
	uint64_t range[2] = {0, UINT64_MAX};

	if (profile->heap.event == PROFILE_NONE)
		return true;
	if (filter->time && !parse_range(profile, filter->time, range, error))
		return false;
	profile_select_processes(profile, filter->processes);
	heap_settle(profile, range);
	return true;
}

char **profile_split_range(const char *text)
{
	const char *separator = strstr(text, "..")  ? ".."
	                        : strchr(text, ',') ? ","
	                        : strchr(text, ':') ? ":"
	                                            : "-";

	return g_strsplit(text, separator, 2);
}

bool profile_filter(struct profile *profile, const struct filter *filter, GError **error)
{
	uint64_t range[2] = {0, UINT64_MAX};
	g_autofree uint8_t *flags = NULL;

	profile->filter = describe(profile, filter);
	if (!*profile->filter)
		return true;
	if (filter->time && !parse_range(profile, filter->time, range, error))
		return false;
	flags = flag_stacks(profile, filter, error);
	if (!flags)
		return false;
	profile_select_processes(profile, filter->processes);
	for (struct profile_thread *thread = profile->threads;
	     thread < profile->threads + profile->thread_count; thread++)
		thread->selected = profile->processes[thread->process].selected &&
		                   (!filter->threads || thread_matches(filter->threads, thread));
	filter_samples(profile, filter, flags, range);
	filter_timeline(profile, range);
	profile->from_ns = CLAMP(range[0], profile->from_ns, profile->until_ns);
	profile->until_ns = CLAMP(range[1], profile->from_ns, profile->until_ns);
	return true;
}

GHashTable *profile_names_matching(const struct profile *profile, char *const *patterns)
{
	g_autofree uint8_t *flags = g_new0(uint8_t, profile->function_count + 1);
	GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

	for (; *patterns; patterns++)
		profile_flag_functions(profile, *patterns, 1, flags, NULL);
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (flags[i])
			g_hash_table_add(names, (void *)profile->functions[i].name);
	return names;
}
