/* A comparison of two profiles in words and rows, for the terminal and for a page. */
#ifndef SELFPROF_TOOL_DIFF_TABLE_H
#define SELFPROF_TOOL_DIFF_TABLE_H

#include "base/text_table.h"
#include "profile/compare.h"

struct diff {
	struct view *views[2];
	char **paths;
	size_t limit; /* of rows */
	struct comparison comparison;
	enum selfprof_dump_unit unit;
	double gate, run_share;
	bool by_total, judged, failed;
	const char *undecided; /* why the gate cannot judge, or NULL */
};

/* Each side's total and warnings, and the change. */
void diff_write_totals(const struct diff *diff, FILE *out);

/* `count` is set to the number of rows that there would be with no limit. */
struct table *diff_table_new(const struct diff *diff, size_t *count);

/* Nothing unless the gate judged. */
void diff_write_verdict(const struct diff *diff, FILE *out);

#endif
