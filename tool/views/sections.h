/* The sections of `selfprof report`. Each writes to standard output, and nothing if it has nothing to say. */
#ifndef SELFPROF_TOOL_SECTIONS_H
#define SELFPROF_TOOL_SECTIONS_H

#include "base/containers.h"
#include "base/readable.h"
#include "base/text_table.h"
#include "profile/elapsed.h"
#include "profile/view.h"

#define MORE_ROWS_HINT "-n 0 shows all"

struct report {
	const struct view *view;
	const struct profile *profile;
	const struct profile_event *event; /* NULL if the view has none */
	struct tally *tally;               /* without what `idle` sets aside */
	struct idle *idle;                 /* NULL where nothing is set aside */
	size_t limit;                      /* of rows; 0 for each section's own */
	double least_share;                /* of a tree's nodes */
	bool by_total, full_names;
	const char *function_heading; /* NULL for the usual */
	/* What another command needs to read the dumps as this one did, each option after a space. NULL where
	 * the view is narrowed, and findings are not wanted. */
	const char *reading_options;
};

static inline size_t report_rows(const struct report *report, size_t count, size_t usual)
{
	return MIN(count, report->limit ? report->limit : usual);
}

static inline const char *report_name(const struct report *report, uint32_t function)
{
	return report->full_names ? report->profile->functions[function].name
	                          : report->profile->functions[function].label;
}

static inline bool report_is_wall(const struct report *report)
{
	return report->event && report->event->measure->waits;
}

/* Two cells: the share of the report's total, and the weight itself. */
static inline void report_weight_cells(const struct report *report, struct table *table, uint64_t weight)
{
	table_text(table, text_percent(weight, report->tally->total.weight).text);
	table_text(table, text_weight(weight, report->event->unit).text);
}

static inline const char *report_weight_heading(const struct report *report)
{
	return unit_words(report->event ? report->event->unit : SELFPROF_UNIT_NANOSECONDS)->phrase;
}

/* Empty for 0, so that a column of nothing is left out. */
static inline void duration_cell(struct table *table, uint64_t nanoseconds)
{
	table_text(table, nanoseconds ? text_duration(nanoseconds).text : "");
}

/* A line of the opening. */
void report_topic(const char *topic, const char *text, bool warning);
/* With `brief`, the lines that give no cause for doubt become one. */
void report_trust(const struct view *view, bool brief);
void report_overview(const struct report *report);
/* Returns the weight in the foreign code that is under the user's. */
uint64_t report_own_code(const struct report *report, size_t usual_rows);
void report_branches(const struct report *report, size_t usual_rows);
void report_functions(const struct report *report, size_t usual_rows);
void report_tree(const struct report *report, bool bottom_up);
void report_groups(const struct report *report);
void report_labels(const struct report *report);
void report_busiest_threads(const struct report *report);
void report_spread(const struct report *report, size_t usual_rows);
void report_states(const struct report *report);
void report_waits(const struct report *report, size_t usual_rows);
void report_deadlocks(const struct report *report);
/* With `brief`, only the holders of the locks that matter most. */
void report_locks(const struct report *report, bool brief);
/* One more line of the opening. If there is one, returns true and a timeshare that the caller must clear. */
bool report_parallelism(const struct report *report, struct timeshare *timeshare);
void report_elapsed_leader(const struct report *report, const struct timeshare *timeshare);
/* More lines of the opening; and the table of one of the heap's three measures. */
void report_heap_summary(const struct report *report);
void report_heap_table(const struct report *report, const struct measure *measure, size_t usual_rows);
void report_idle(const struct report *report);
void report_processes(const struct report *report, size_t usual_rows);
void report_threads(const struct report *report, size_t usual_rows);
void report_counters(const struct report *report);
void report_findings(const struct report *report);
/* The command that reports on the same dumps by another event. There must be `reading_options`. */
void report_command_for_event(const struct report *report, const char *event);

struct process_ranking *process_ranking_new(const struct report *report);
void process_ranking_free(struct process_ranking *ranking);
/* Of the process that the run began with, in all of its images. */
uint64_t process_ranking_first_weight(const struct process_ranking *ranking);
void report_ranking(const struct process_ranking *ranking, size_t usual_rows);
/* The branches of the first row's processes; there must be one. */
void report_costliest_process(const struct process_ranking *ranking, size_t usual_rows);

#endif
