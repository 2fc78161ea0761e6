/* The Firefox Profiler's "processed" format, version 60: the first whose threads share their stacks. The
 * profiler upgrades older versions as it loads them, so this one stays good. */
#ifndef SELFPROF_TOOL_FIREFOX_H
#define SELFPROF_TOOL_FIREFOX_H

#include "formats/sites.h"
#include <jansson.h>
#include <stdio.h>

/* A frame's category is its function's tone, so a marker's is TONE_MARKER. */
json_t *firefox_categories(void);

/* Writes the members "libs" and "shared". `strings` has those already in use, and gains the rest. */
void firefox_write_tables(const struct site_tree *tree, json_t *strings, FILE *out);

#endif
