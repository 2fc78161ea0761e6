/* Flame graphs as SVG. svg_write, in export/export.h, draws one profile; this draws two. */
#ifndef SELFPROF_TOOL_PAGE_FLAME_H
#define SELFPROF_TOOL_PAGE_FLAME_H

#include "profile/view.h"
#include <stdio.h>

/* Whether the change in one stack's total exceeds sampling noise; `data` is passed through. */
typedef bool flame_change_test(struct amount before, struct amount after, const void *data);

/* A differential flame graph in absolute weight, with stacks matched by function name. Each box is wide
 * enough for both profiles, so code that vanished shows too. It is red where it grew, blue where it
 * shrank, and grey where `is_real` says no; a NULL `is_real` colours every change. Both views must
 * have an event, of one unit. The caller checks the stream for write errors. */
void flame_diff_write(const struct view *before, const struct view *after, flame_change_test *is_real,
                      const void *data, FILE *out);

#endif
