/* Flame graphs as SVG, of one profile or of the change between two. */
#ifndef SELFPROF_TOOL_FLAME_H
#define SELFPROF_TOOL_FLAME_H

#include "profile/compare.h"
#include <stdio.h>

/* With `before` and `comparison`, which are otherwise NULL, the graph is differential: in absolute weight,
 * with stacks matched by function name. Each box is wide enough for both profiles, so code that vanished
 * shows too. It is red where it grew, blue where it shrank, and grey within noise.
 *
 * Without `whole_file` it is an element for a page, which must have flame_style and svg_script. The caller
 * checks the stream for write errors. */
void flame_write(const struct view *before, const struct view *after, const struct comparison *comparison,
                 bool whole_file, FILE *out);

extern const char flame_style[];

#endif
