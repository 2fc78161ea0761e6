/* The report when no section is named: which sections a run gets, and in what order. */
#include "profile/spread.h"
#include "views/sections.h"

enum {
	MAIN_ROWS = 15,
	SHARED_ROWS = 12,
	SIDE_ROWS = 8,
	BRANCH_ROWS = 7,
	FEW_ROWS = 5,
	TOP_PROCESS_ROWS = 4,
	HEAP_ROWS = 4
};

/* Below this share, the foreign code under the user's gets no table of its own. */
#define NOTABLE_SHARE 0.1
/* With this share, the process that was started is the run. */
#define DOMINANT_SHARE 0.9

/* Whoever recorded the heap came for it, unless they now name another event. */
static bool shows_heap(const struct report *report)
{
	return report->profile->heap.event != PROFILE_NONE && report->event &&
	       (!report->view->event_chosen || report->event->measure->of_heap);
}

static void print_innermost(const struct report *report, size_t rows)
{
	struct report leaves = *report;

	leaves.function_heading = "Innermost function";
	report_functions(&leaves, rows);
}

/* `rows` is for a plain table, which is what --frames all asks for. */
static void print_code(const struct report *report, size_t rows)
{
	if (report->view->frames == FRAMES_ALL) {
		report_functions(report, rows);
	} else if (!report->profile->has_own_code) {
		report_branches(report, MIN(rows, BRANCH_ROWS));
		print_innermost(report, MIN(rows, SIDE_ROWS));
	} else if (report_own_code(report, MIN(rows, SIDE_ROWS)) >=
	                   NOTABLE_SHARE * report->tally->total.weight &&
	           report->view->frames != FRAMES_MINE && !shows_heap(report)) {
		print_innermost(report, FEW_ROWS);
	}
}

/* The waits have a table of their own, which one of all functions would only repeat. */
static void print_running_functions(const struct report *report)
{
	struct report running = *report;

	running.tally = tally_new(report->profile, report->event->clock, NULL, NULL);
	running.tally->total = report->tally->total;
	running.function_heading = "Running in";
	if (report->profile->has_own_code && report->view->frames != FRAMES_ALL)
		report_own_code(&running, FEW_ROWS);
	else
		report_functions(&running, FEW_ROWS);
	tally_free(running.tally);
}

/* In a build or a script, which process it is matters more than which function. */
static bool leads_with_processes(const struct report *report, const struct process_ranking *ranking)
{
	return !report_is_wall(report) && !report->event->measure->of_heap &&
	       !report->profile->has_own_code && report->view->frames != FRAMES_ALL &&
	       process_ranking_first_weight(ranking) < DOMINANT_SHARE * report->tally->total.weight;
}

static void print_heap(const struct report *report)
{
	report_heap_summary(report);
	if (report->event->measure->of_heap)
		return;
	report_heap_table(report, &heap_at_peak, HEAP_ROWS);
	report_heap_table(report, &heap_live, HEAP_ROWS);
	report_heap_table(report, &heap_allocated, HEAP_ROWS);
}

static void print_samples(const struct report *report)
{
	const struct profile *profile = report->profile;
	bool wall = report_is_wall(report), ranks = profile_has_ranks(profile);
	bool threads = !wall && profile->process_count == 1 && profile->thread_count > 1;
	struct process_ranking *ranking =
		profile->process_count > 1 && !ranks ? process_ranking_new(report) : NULL;
	bool processes_first = ranking && leads_with_processes(report, ranking);

	if (processes_first) {
		report_ranking(ranking, TOP_PROCESS_ROWS);
		report_costliest_process(ranking, BRANCH_ROWS);
		print_innermost(report, FEW_ROWS);
	} else if (wall) {
		if (!profile->deadlocked_count)
			report_locks(report, true);
		report_states(report);
		report_waits(report, SIDE_ROWS);
		print_running_functions(report);
	} else if (report->event->measure->of_heap) {
		report_heap_table(report, report->event->measure, MAIN_ROWS);
	} else {
		print_code(report, ranks || shows_heap(report) ? FEW_ROWS
		                   : threads                   ? SHARED_ROWS
		                                               : MAIN_ROWS);
	}
	if (ranks)
		report_spread(report, SIDE_ROWS);
	if (threads && !shows_heap(report))
		report_busiest_threads(report);
	if (ranking && !processes_first)
		report_ranking(ranking, FEW_ROWS);
	report_labels(report);
	if (ranking)
		process_ranking_free(ranking);
}

void report_overview(const struct report *report)
{
	struct timeshare timeshare;
	bool parallel = report_parallelism(report, &timeshare);

	if (shows_heap(report))
		print_heap(report);
	report_deadlocks(report);
	if (report->tally->count)
		print_samples(report);
	else if (report->profile->process_count > 1)
		report_processes(report, SIDE_ROWS);
	report_idle(report);
	report_counters(report);
	if (parallel) {
		report_elapsed_leader(report, &timeshare);
		timeshare_clear(&timeshare);
	}
	report_findings(report);
}
