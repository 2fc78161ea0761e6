/* Tables by thread, process, module, label or time: each group's weight, and its top function. */
#include "profile/idle.h"
#include "views/sections.h"
#include <inttypes.h>
#include <string.h>

enum { USUAL_GROUPS = 40, USUAL_LABELS = 6, USUAL_THREADS = 4 };

struct group_row {
	char *name;
	uint64_t weight, top_weight;
	uint32_t top_function;
};

struct groups {
	struct group_row *items;
	size_t count;
};

/* Samples with one key are a group, and `name` names it. */
struct grouper {
	uint32_t (*key)(const struct profile_sample *sample, const void *data);
	char *(*name)(const struct profile *profile, uint32_t key);
	const void *data;
};

static struct groups sum_groups(const struct report *report, const struct grouper *grouper)
{
	const struct profile *profile = report->profile;
	g_autoptr(GHashTable) by_key = index_map_new();
	g_autoptr(GHashTable) by_function = index_map_new();
	g_autofree uint64_t *weights = g_new0(uint64_t, 1);
	struct groups groups = {g_new0(struct group_row, 1), 0};
	size_t weight_count = 0;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		uint32_t function = profile_function_at(profile, profile->stacks[sample->stack].location);
		uint32_t key = grouper->key(sample, grouper->data), index, cell;
		struct group_row *group;

		if (!view_includes(profile, report->view->event, sample) ||
		    sample_is_idle(profile, sample, report->idle))
			continue;
		index = index_map_get(by_key, key);
		if (index == INDEX_MISSING)
			index = index_map_put(
				by_key, key,
				ARRAY_ADD(groups.items, groups.count,
			                  (struct group_row){grouper->name(profile, key), 0, 0, function}));
		cell = index_map_get(by_function, index_pair(index, function));
		if (cell == INDEX_MISSING)
			cell = index_map_put(by_function, index_pair(index, function),
			                     ARRAY_ADD(weights, weight_count, 0));
		group = &groups.items[index];
		group->weight += sample->weight;
		weights[cell] += sample->weight;
		if (weights[cell] > group->top_weight) {
			group->top_weight = weights[cell];
			group->top_function = function;
		}
	}
	return groups;
}

static int compare_groups(const void *left, const void *right)
{
	const struct group_row *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->name, b->name);
}

/* Groups are found in order of time, and stay so if `in_time_order`. */
static void print_groups(const struct report *report, const struct grouper *grouper, const char *title,
                         bool in_time_order, size_t usual_rows)
{
	struct groups groups = sum_groups(report, grouper);
	g_autofree char *headings =
		g_strdup_printf("Share|%s|<%s|*Top function", report_weight_heading(report), title);
	struct table *table = table_new(headings);
	size_t shown = report_rows(report, groups.count, usual_rows);

	if (!in_time_order)
		qsort(groups.items, groups.count, sizeof(*groups.items), compare_groups);
	for (size_t i = 0; i < groups.count; i++) {
		const struct group_row *group = &groups.items[i];

		if (i < shown) {
			report_weight_cells(report, table, group->weight);
			table_text(table, group->name);
			table_cell(table, "%s (%s)", report_name(report, group->top_function),
			           text_percent(group->top_weight, group->weight).text);
		}
		g_free(group->name);
	}
	table_print(table);
	table_print_rest(shown, groups.count, "groups", MORE_ROWS_HINT);
	g_free(groups.items);
}

static uint32_t innermost_group(const struct profile_sample *sample, const void *group_of_stack)
{
	return ((const uint32_t *)group_of_stack)[sample->stack];
}

static char *name_markers(const struct profile *profile, uint32_t stack)
{
	GString *name = g_string_new(NULL);

	for (; stack != PROFILE_NONE; stack = profile->stacks[stack].caller) {
		g_string_prepend(name, name->len ? " / " : "");
		g_string_prepend(
			name,
			profile->functions[profile_function_at(profile, profile->stacks[stack].location)]
				.name);
	}
	return g_string_free(name, FALSE);
}

void report_groups(const struct report *report)
{
	const struct profile *profile = report->profile;
	g_autofree uint32_t *group_of = g_new(uint32_t, profile->stack_count + 1);
	g_autofree char *typed = g_strjoinv(" / ", report->view->groups);
	g_autofree char *title = g_strdelimit(text_safe(typed), "|", '/');

	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack *stack = &profile->stacks[i];

		if (profile->functions[profile_function_at(profile, stack->location)].kind == FUNCTION_GROUP)
			group_of[i] = i;
		else
			group_of[i] = stack->caller == PROFILE_NONE ? PROFILE_NONE : group_of[stack->caller];
	}
	*title = g_ascii_toupper(*title);
	print_groups(report, &(struct grouper){innermost_group, name_markers, group_of}, title,
	             !g_ascii_strncasecmp(title, "time", strlen("time")), USUAL_GROUPS);
}

static uint32_t label_set_of(const struct profile_sample *sample, const void *unused)
{
	(void)unused;
	return sample->label_set;
}

static char *name_label_set(const struct profile *profile, uint32_t set)
{
	return g_strdup(set == PROFILE_NONE ? "[no label]" : profile->label_sets[set].text);
}

static bool has_labels(const struct report *report)
{
	const struct profile *profile = report->profile;

	for (size_t i = 0; profile->label_set_count && i < profile->sample_count; i++)
		if (profile->samples[i].label_set != PROFILE_NONE &&
		    view_includes(profile, report->view->event, &profile->samples[i]))
			return true;
	return false;
}

void report_labels(const struct report *report)
{
	if (has_labels(report))
		print_groups(report, &(struct grouper){label_set_of, name_label_set, NULL}, "Label", false,
		             USUAL_LABELS);
}

static uint32_t thread_of(const struct profile_sample *sample, const void *unused)
{
	(void)unused;
	return sample->thread;
}

static char *name_thread(const struct profile *profile, uint32_t thread)
{
	return g_strdup_printf("%s (%" PRIu32 ")", profile->threads[thread].name,
	                       profile->threads[thread].tid);
}

void report_busiest_threads(const struct report *report)
{
	print_groups(report, &(struct grouper){thread_of, name_thread, NULL}, "Thread", false, USUAL_THREADS);
}
