/* The process tree and the threads, with how each ended. */
#include "profile/idle.h"
#include "views/sections.h"
#include <inttypes.h>

enum { DEEPEST_INDENT = 20 };

static void ending_cell(struct table *table, enum ending ending, const struct profile_process *process)
{
	static const char *const words[] = {
		[ENDING_RUNNING] = "still running", [ENDING_EXITED] = "in order",
		[ENDING_EXECED] = "exec",           [ENDING_WITH_PROCESS] = "with its process",
		[ENDING_ABRUPT] = "abruptly",       [ENDING_UNKNOWN] = "in a later dump",
		[ENDING_UNSEEN] = "not known",
	};

	if (process && ending == ENDING_EXITED)
		table_cell(table, "exit %d", process->exit_status);
	else
		table_text(table, words[ending]);
}

struct branch {
	uint32_t first_child, next_sibling, next_image, depth;
	uint64_t weight;
	bool shown;
};

/* An image's parent and the image it replaced both come before it. Roots hang from the last branch. */
static struct branch *grow_tree(const struct report *report)
{
	const struct profile *profile = report->profile;
	uint32_t root = profile->process_count;
	struct branch *branches = g_new(struct branch, root + 1);

	for (uint32_t i = 0; i <= root; i++)
		branches[i] = (struct branch){PROFILE_NONE, PROFILE_NONE, PROFILE_NONE, .depth = 0};
	for (size_t i = 0; i < profile->sample_count; i++)
		if (view_includes(profile, report->view->event, &profile->samples[i]) &&
		    !sample_is_idle(profile, &profile->samples[i], report->idle))
			branches[profile->threads[profile->samples[i].thread].process].weight +=
				profile->samples[i].weight;
	for (uint32_t i = root; i--;) {
		const struct profile_process *process = &profile->processes[i];
		struct branch *parent = &branches[process->parent == PROFILE_NONE ? root : process->parent];

		if (process->previous != PROFILE_NONE) {
			branches[process->previous].next_image = i;
		} else {
			branches[i].next_sibling = parent->first_child;
			parent->first_child = i;
		}
	}
	return branches;
}

static int compare_weights(const void *a, const void *b, void *data)
{
	const struct branch *branches = data;

	return COMPARE(branches[*(const uint32_t *)b].weight, branches[*(const uint32_t *)a].weight);
}

/* Where not all fit, the heaviest are shown, each with its ancestors. Returns how many pass the filter. */
static size_t choose_rows(const struct profile *profile, struct branch *branches, size_t limit)
{
	g_autofree uint32_t *order = g_new(uint32_t, profile->process_count + 1);
	size_t count = 0, shown = 0;

	for (uint32_t i = 0; i < profile->process_count; i++)
		if (profile->processes[i].selected)
			order[count++] = i;
	g_qsort_with_data(order, count, sizeof(*order), compare_weights, branches);
	for (size_t i = 0; i < count && shown < limit; i++) {
		for (uint32_t at = order[i]; at != PROFILE_NONE && !branches[at].shown;
		     at = profile->processes[at].parent) {
			branches[at].shown = true;
			shown += profile->processes[at].selected;
		}
	}
	return count;
}

static void add_process(struct table *table, const struct profile_process *process,
                        const struct branch *branch, uint64_t total, bool many_hosts)
{
	table_text(table, total ? text_percent(branch->weight, total).text : "");
	table_text(table, text_duration(process->cpu_ns).text);
	table_text(table, text_duration(process->end_ns - process->start_ns).text);
	table_text(table, many_hosts ? process->host : "");
	table_text(table, process->rank < 0 ? "" : text_count(process->rank).text);
	table_cell(table, "%" PRIu32, process->pid);
	ending_cell(table, process->ending, process);
	const size_t longest = 200; /* `selfprof info --json` has all of it */
	g_autofree char *command = text_fit(process->command, longest);
	table_cell(table, "%*s%s%s", (int)MIN(branch->depth, DEEPEST_INDENT) * 2, "", command,
	           process->flags & SELFPROF_DUMP_FORKED ? " (forked)" : "");
}

void report_processes(const struct report *report, size_t usual_rows)
{
	const struct profile *profile = report->profile;
	g_autofree struct branch *branches = grow_tree(report);
	g_autofree uint32_t *pending = g_new(uint32_t, profile->process_count + 1);
	struct table *table = table_new("Share|CPU|Elapsed|<Host|Rank|PID|<Ended|*Command");
	size_t count = choose_rows(profile, branches, report_rows(report, SIZE_MAX, usual_rows)), shown = 0,
	       depth = 0;
	bool many_hosts = false;
	uint64_t total = 0;

	for (uint32_t i = 0; i < profile->process_count; i++) {
		total += branches[i].weight;
		many_hosts |= profile->processes[i].host != profile->processes[0].host;
	}
	if (profile->process_count)
		pending[depth++] = branches[profile->process_count].first_child;
	while (depth) {
		uint32_t index = pending[--depth];
		const struct branch *branch = &branches[index];
		const uint32_t next[] = {branch->next_sibling, branch->next_image, branch->first_child};

		if (branch->shown && profile->processes[index].selected) {
			add_process(table, &profile->processes[index], branch, total, many_hosts);
			shown++;
		}
		for (size_t i = 0; i < G_N_ELEMENTS(next); i++) {
			if (next[i] != PROFILE_NONE) {
				branches[next[i]].depth = branch->depth + (next[i] == branch->first_child);
				pending[depth++] = next[i];
			}
		}
	}
	table_print(table);
	table_print_rest(shown, count, "process images", "--processes -n 0 shows all");
}

struct thread_row {
	const struct profile_thread *thread;
	uint64_t weight, states[4];
};

static int compare_threads(const void *left, const void *right)
{
	const struct thread_row *a = left, *b = right;
	uint64_t a_busy = a->states[SELFPROF_STATE_RUNNING] + a->states[SELFPROF_STATE_KERNEL];
	uint64_t b_busy = b->states[SELFPROF_STATE_RUNNING] + b->states[SELFPROF_STATE_KERNEL];

	return a_busy != b_busy ? COMPARE(b_busy, a_busy) : COMPARE(a->thread, b->thread);
}

static void add_thread(const struct report *report, struct table *table, const struct thread_row *row)
{
	const struct profile *profile = report->profile;
	const struct profile_thread *thread = row->thread;
	uint64_t life_ns = subtract_or_zero(MIN(thread->end_ns, profile->until_ns),
	                                    MAX(thread->start_ns, profile->from_ns));

	table_text(table, text_duration(life_ns).text);
	for (size_t state = 0; state < G_N_ELEMENTS(row->states); state++)
		table_text(table, report->event && row->states[state]
		                          ? text_weight(row->states[state], report->event->unit).text
		                          : "");
	table_text(table, report_is_wall(report) ? text_percent(row->weight, life_ns).text : "");
	if (profile->process_count > 1)
		table_cell(table, "%" PRIu32, profile->processes[thread->process].pid);
	else
		table_text(table, "");
	table_cell(table, "%" PRIu32, thread->tid);
	ending_cell(table, thread->ending, NULL);
	table_text(table, thread->name);
}

void report_threads(const struct report *report, size_t usual_rows)
{
	const struct profile *profile = report->profile;
	g_autofree struct thread_row *rows = g_new0(struct thread_row, profile->thread_count + 1);
	g_autofree char *headings =
		g_strdup_printf("Lifetime|%s|System|Runnable|Blocked|Covered|PID|TID|<Ended|*Thread",
	                        report->event && report->event->unit != SELFPROF_UNIT_NANOSECONDS
	                                ? report_weight_heading(report)
	                                : "Running");
	struct table *table = table_new(headings);
	size_t count = 0, shown;

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		if (view_includes(profile, report->view->event, sample)) {
			rows[sample->thread].weight += sample->weight;
			rows[sample->thread].states[SELFPROF_SAMPLE_STATE(sample->bits)] += sample->weight;
		}
	}
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		rows[i].thread = &profile->threads[i];
		if (profile->threads[i].selected)
			rows[count++] = rows[i];
	}
	qsort(rows, count, sizeof(*rows), compare_threads);
	shown = report_rows(report, count, usual_rows);
	for (size_t i = 0; i < shown; i++)
		add_thread(report, table, &rows[i]);
	table_print(table);
	table_print_rest(shown, count, "threads", "--threads -n 0 shows all");
}
