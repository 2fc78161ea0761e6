/* The sections of `selfprof report`. Each writes to standard output, and nothing if it has nothing to say. */
#ifndef SELFPROF_TOOL_REPORT_H
#define SELFPROF_TOOL_REPORT_H

#include "base/containers.h"
#include "cli/table.h"
#include "cli/text.h"
#include "profile/view.h"

#define MORE_ROWS_HINT "-n 0 shows all"

struct report {
	const struct view *view;
	const struct profile *profile;
	const struct event *event; /* NULL if the view has none */
	struct tally *tally;       /* without what `idle` sets aside */
	struct idle *idle;         /* NULL where nothing is set aside */
	size_t limit;              /* of rows; 0 for each section's own */
	double least_share;        /* of a tree's nodes */
	bool by_total;
	const char *function_heading; /* NULL for the usual */
};

static inline size_t report_rows(const struct report *report, size_t count, size_t usual)
{
	return MIN(count, report->limit ? report->limit : usual);
}

static inline bool report_is_wall(const struct report *report)
{
	return report->event && report->event->source == SELFPROF_SOURCE_WALL;
}

/* Two cells: the share of the report's total, and the weight itself. */
static inline void report_weight_cells(const struct report *report, struct table *table, uint64_t weight)
{
	table_text(table, text_percent(weight, report->tally->total.weight).text);
	table_text(table, text_weight(weight, report->event->unit).text);
}

static inline const char *report_weight_heading(const struct report *report)
{
	return report->event && report->event->unit == SELFPROF_UNIT_COUNT ? "Count" : "Time";
}

/* Empty for 0, so that a column of nothing is left out. */
static inline void duration_cell(struct table *table, uint64_t nanoseconds)
{
	table_text(table, nanoseconds ? text_duration(nanoseconds).text : "");
}

void report_trust(const struct view *view);
void report_functions(const struct report *report, size_t usual_rows);
void report_tree(const struct report *report, bool bottom_up);
void report_groups(const struct report *report);
void report_labels(const struct report *report);
void report_busiest_threads(const struct report *report);
void report_spread(const struct report *report, size_t usual_rows);
void report_states(const struct report *report);
void report_waits(const struct report *report, size_t usual_rows);
void report_idle(const struct report *report);
void report_processes(const struct report *report, size_t usual_rows);
void report_threads(const struct report *report, size_t usual_rows);
void report_counters(const struct report *report);

#endif
