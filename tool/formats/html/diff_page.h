/* The page for a comparison: its table, the differential flame graph, and each profile's own. */
#ifndef SELFPROF_TOOL_DIFF_PAGE_H
#define SELFPROF_TOOL_DIFF_PAGE_H

#include "views/diff_table.h"

/* The caller checks the stream for write errors. */
void diff_page_write(const struct diff *diff, FILE *out);

#endif
