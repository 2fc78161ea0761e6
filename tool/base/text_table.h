/* Tables for the terminal, whose columns are as wide as their contents. */
#ifndef SELFPROF_TOOL_TEXT_TABLE_H
#define SELFPROF_TOOL_TEXT_TABLE_H

#include "base/terminal.h"
#include <glib.h>

struct table;

/* Headings have "|" between them. One that begins with "<" is aligned left; one that begins with "*" is
 * too, and is the column that gives way on a narrow terminal. A column with only empty cells is left out. */
struct table *table_new(const char *headings);

/* Fills the next cell with safe text; a row ends by itself. */
void table_cell(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_text(struct table *table, const char *text);

/* Styles the row that the next cell is in. */
void table_style(struct table *table, enum style style);

/* Writes a blank line and the table to standard output, and frees it. With no rows, writes nothing. */
void table_print(struct table *table);

/* Writes it as a table element, and frees it. A row's class is its style; a cell's is "left" or "wide". */
void table_write_html(struct table *table, FILE *out);

/* Writes "... 10 of 25 THINGS; HINT", if `shown` is less than `count`. */
void table_print_rest(size_t shown, size_t count, const char *things, const char *hint);

#endif
