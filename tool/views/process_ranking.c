/* The overview's table of processes, the costliest first. Those of one name are one row. */
#include "profile/idle.h"
#include "profile/process_names.h"
#include "views/sections.h"
#include <inttypes.h>

enum { WIDEST_NAME = 76 };

struct ranked {
	char *name;
	uint32_t first, count; /* of its process images */
	uint64_t weight;
};

struct process_ranking {
	const struct report *report;
	GArray *rows;
	uint64_t first_weight;
	uint32_t *first_of; /* for each image, the first of its name, plus 1 */
};

static int compare_rows(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->first, b->first);
}

static void clear_row(void *row)
{
	g_free(((struct ranked *)row)->name);
}

struct process_ranking *process_ranking_new(const struct report *report)
{
	const struct profile *profile = report->profile;
	struct process_ranking *ranking = g_new(struct process_ranking, 1);
	struct process_names *names = process_names_new(profile);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree uint64_t *weights = g_new0(uint64_t, profile->process_count + 1);

	*ranking = (struct process_ranking){report, g_array_new(FALSE, FALSE, sizeof(struct ranked)), 0,
	                                    g_new0(uint32_t, profile->process_count + 1)};
	g_array_set_clear_func(ranking->rows, clear_row);
	for (const struct profile_sample *sample = profile->samples;
	     sample < profile->samples + profile->sample_count; sample++)
		if (view_includes(profile, report->view->event, sample) &&
		    !sample_is_idle(profile, sample, report->idle))
			weights[profile->threads[sample->thread].process] += sample->weight;
	for (uint32_t i = 0; i < profile->process_count; i++) {
		g_autofree char *name = weights[i] ? process_name(names, i, WIDEST_NAME) : NULL;
		uint32_t index = name ? index_find(by_name, name) : INDEX_MISSING;
		struct ranked *row;

		if (!name)
			continue;
		if (index == INDEX_MISSING) {
			struct ranked fresh = {.name = g_steal_pointer(&name), .first = i};

			index = index_store(by_name, fresh.name, ranking->rows->len);
			g_array_append_val(ranking->rows, fresh);
		}
		row = &g_array_index(ranking->rows, struct ranked, index);
		ranking->first_weight +=
			profile->processes[i].pid == profile->processes[0].pid ? weights[i] : 0;
		row->count++;
		row->weight += weights[i];
		ranking->first_of[i] = row->first + 1;
	}
	g_array_sort(ranking->rows, compare_rows);
	process_names_free(names);
	return ranking;
}

void process_ranking_free(struct process_ranking *ranking)
{
	g_array_unref(ranking->rows);
	g_free(ranking->first_of);
	g_free(ranking);
}

uint64_t process_ranking_first_weight(const struct process_ranking *ranking)
{
	return ranking->first_weight;
}

void report_ranking(const struct process_ranking *ranking, size_t usual_rows)
{
	const struct report *report = ranking->report;
	g_autofree char *headings = g_strdup_printf("Share|%s|PID|*Process", report_weight_heading(report));
	struct table *table = table_new(headings);
	size_t shown = report_rows(report, ranking->rows->len, usual_rows);

	for (size_t i = 0; i < shown; i++) {
		const struct ranked *row = &g_array_index(ranking->rows, struct ranked, i);

		report_weight_cells(report, table, row->weight);
		if (row->count > 1)
			table_cell(table, "%s of", text_count(row->count).text);
		else
			table_cell(table, "%" PRIu32, report->profile->processes[row->first].pid);
		table_text(table, row->name);
	}
	table_print(table);
	table_print_rest(shown, ranking->rows->len, "commands", "--processes shows the tree");
}

static bool is_of_costliest(const struct profile *profile, const struct profile_sample *sample,
                            const void *data)
{
	const struct process_ranking *ranking = data;

	return ranking->first_of[profile->threads[sample->thread].process] ==
	       g_array_index(ranking->rows, struct ranked, 0).first + 1;
}

void report_costliest_process(const struct process_ranking *ranking, size_t usual_rows)
{
	struct report part = *ranking->report;
	g_autofree char *name = g_strdup(g_array_index(ranking->rows, struct ranked, 0).name);
	g_autofree char *heading = g_strconcat("Main branches of ", g_strdelimit(name, "|", ' '), NULL);

	part.tally = tally_new(part.profile, part.view->event, is_of_costliest, ranking);
	part.tally->total = ranking->report->tally->total;
	part.function_heading = heading;
	report_branches(&part, usual_rows);
	tally_free(part.tally);
}
