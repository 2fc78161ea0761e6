/* What depends on output being a terminal: colour, width and progress. */
#ifndef SELFPROF_TOOL_TERMINAL_H
#define SELFPROF_TOOL_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_RED, STYLE_GREEN, STYLE_YELLOW };

/* The escape that starts a style (STYLE_PLAIN ends one), or "" unless `stream` is a terminal that
 * has colour and NO_COLOR is unset or empty. */
const char *terminal_style(FILE *stream, enum style style);

/* The terminal's columns, or 0 when `stream` is not one and lines may be of any length. */
size_t terminal_width(FILE *stream);

/* Prints safe text on standard output, whose line has reached column `indent`. On a terminal it wraps to
 * there. */
void terminal_print_wrapped(const char *text, int indent);

/* Shows "what: done of total" on standard error, if that is a terminal and the work has already taken
 * a noticeable time. Cheap enough to call a few thousand times a second. `total` may be 0. */
void progress_show(const char *what, size_t done, size_t total);

/* Erases it. Call this before writing anything else. */
void progress_end(void);

#endif
