/* Lays tables out. */
#include "base/text_table.h"
#include "base/readable.h"
#include <string.h>

enum { MOST_COLUMNS = 16, GAP = 2, NARROWEST = 24, WIDEST_PADDING = 64 };

struct table {
	GPtrArray *cells;   /* row by row, the headings first */
	GByteArray *styles; /* of each row */
	size_t columns, flexible;
	bool left[MOST_COLUMNS];
	size_t widths[MOST_COLUMNS]; /* of the cells below the heading */
};

struct table *table_new(const char *headings)
{
	g_auto(GStrv) names = g_strsplit(headings, "|", MOST_COLUMNS);
	struct table *table = g_new0(struct table, 1);

	table->cells = g_ptr_array_new_with_free_func(g_free);
	table->styles = g_byte_array_append(g_byte_array_new(), &(guint8){STYLE_BOLD}, 1);
	table->flexible = MOST_COLUMNS;
	for (char **name = names; *name; name++, table->columns++) {
		table->left[table->columns] = **name == '<' || **name == '*';
		if (**name == '*')
			table->flexible = table->columns;
		g_ptr_array_add(table->cells, g_strdup(*name + table->left[table->columns]));
	}
	return table;
}

static void table_free(struct table *table)
{
	g_ptr_array_unref(table->cells);
	g_byte_array_unref(table->styles);
	g_free(table);
}

static guint8 *style_of_next_cell(struct table *table)
{
	size_t row = table->cells->len / table->columns;

	if (row == table->styles->len)
		g_byte_array_append(table->styles, &(guint8){STYLE_PLAIN}, 1);
	return &table->styles->data[row];
}

void table_style(struct table *table, enum style style)
{
	*style_of_next_cell(table) = style;
}

void table_text(struct table *table, const char *text)
{
	size_t *width = &table->widths[table->cells->len % table->columns];

	style_of_next_cell(table);
	*width = MAX(*width, text_width(text));
	g_ptr_array_add(table->cells, g_strdup(text));
}

void table_cell(struct table *table, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	table_text(table, text);
}

/* Returns the width that the flexible column's text must fit. Off a terminal, nothing is cut. */
static size_t settle_widths(struct table *table)
{
	size_t others = 0, terminal = terminal_width(stdout), room = SIZE_MAX;

	for (size_t i = 0; i < table->columns; i++) {
		if (table->widths[i])
			table->widths[i] = MAX(table->widths[i], text_width(table->cells->pdata[i]));
		if (table->widths[i] && i != table->flexible)
			others += table->widths[i] + GAP;
	}
	if (terminal)
		room = terminal > others + NARROWEST ? terminal - others : NARROWEST;
	if (table->flexible < table->columns)
		table->widths[table->flexible] =
			MIN(table->widths[table->flexible], terminal ? room : WIDEST_PADDING);
	return room;
}

static void print_row(const struct table *table, size_t row, size_t room)
{
	g_autoptr(GString) line = g_string_new(NULL);
	enum style style = table->styles->data[row];

	for (size_t i = 0; i < table->columns; i++) {
		g_autofree char *text = text_fit(table->cells->pdata[row * table->columns + i],
		                                 i == table->flexible ? room : SIZE_MAX);
		int padding = table->widths[i] - MIN(table->widths[i], text_width(text));

		if (table->widths[i])
			g_string_append_printf(line, "%*s%s%*s", table->left[i] ? 0 : padding, "", text,
			                       (table->left[i] ? padding : 0) + GAP, "");
	}
	printf("%s%s%s\n", style ? terminal_style(stdout, style) : "", g_strchomp(line->str),
	       style ? terminal_style(stdout, STYLE_PLAIN) : "");
}

void table_print(struct table *table)
{
	size_t rows = table->cells->len / table->columns, room = settle_widths(table);

	if (rows > 1)
		putchar('\n');
	for (size_t row = 0; rows > 1 && row < rows && !ferror(stdout); row++)
		print_row(table, row, room);
	table_free(table);
}

void table_write_html(struct table *table, FILE *out)
{
	static const char *const styles[] = {
		[STYLE_PLAIN] = "",  [STYLE_BOLD] = "bold",   [STYLE_DIM] = "dim",
		[STYLE_RED] = "red", [STYLE_GREEN] = "green", [STYLE_YELLOW] = "yellow"};

	fputs("<table>", out);
	for (guint i = 0; i < table->cells->len; i++) {
		size_t row = i / table->columns, column = i % table->columns;
		g_autofree char *text = g_markup_escape_text(table->cells->pdata[i], -1);

		if (!column)
			fprintf(out, "\n<tr class=\"%s\">", styles[table->styles->data[row]]);
		fprintf(out, "<%s class=\"%s\">%s", row ? "td" : "th",
		        column == table->flexible ? "wide"
		        : table->left[column]     ? "left"
		                                  : "",
		        text);
	}
	fputs("\n</table>\n", out);
	table_free(table);
}

void table_print_rest(size_t shown, size_t count, const char *things, const char *hint)
{
	if (shown < count)
		printf("%s... %s of %s %s; %s%s\n", terminal_style(stdout, STYLE_DIM), text_count(shown).text,
		       text_count(count).text, things, hint, terminal_style(stdout, STYLE_PLAIN));
}
