/* All of the page is markup, so it reads the same with scripts off. The one script zooms the graphs. */
#include "formats/html/diff_page.h"
#include "formats/flame.h"
#include "formats/html/assets.h"
#include "formats/html/page.h"
#include <stdlib.h>

static const char style[] =
	"body{font:15px system-ui,sans-serif;color:#1f1a14;background:#fff;max-width:1200px;margin:auto;padding:1em}"
	"h1{font-size:1.3em;overflow-wrap:anywhere}h2{font-size:1.1em}svg{max-width:100%;height:auto}"
	"pre{white-space:pre-wrap;overflow-wrap:anywhere}table{border-collapse:collapse;width:100%}"
	"th,td{padding:2px 8px;text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}"
	"th{border-bottom:1px solid #999}.left,.wide{text-align:left}"
	".wide{white-space:normal;overflow-wrap:anywhere;width:100%}"
	".dim{color:#666}.red{color:#b3261e}.green{color:#1558b0}";

static void write_totals(const struct diff *diff, FILE *out)
{
	char *text = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&text, &size);
	g_autofree char *escaped = NULL;

	if (!memory)
		g_error("out of memory");
	diff_write_totals(diff, memory);
	diff_write_verdict(diff, memory);
	if (diff->undecided)
		fprintf(memory, "\nThe gate could not judge: %s\n", diff->undecided);
	fclose(memory);
	escaped = g_markup_escape_text(text, -1);
	free(text);
	fprintf(out, "<pre id=\"totals\">%s</pre>\n", escaped);
}

void diff_page_write(const struct diff *diff, FILE *out)
{
	const struct view *before = diff->views[0], *after = diff->views[1];
	g_autofree char *styles = g_strconcat(style, flame_style, NULL);
	g_autofree char *title = g_markup_escape_text(after->profile->title, -1);
	size_t count;

	page_write_head(after->profile->title, svg_script, styles, out);
	fprintf(out, "<body>\n<h1>%s</h1>\n", title);
	write_totals(diff, out);
	table_write_html(diff_table_new(diff, &count), out);
	if (count > diff->limit)
		fprintf(out, "<p>The %zu that changed most, of %zu functions.</p>\n", diff->limit, count);
	fputs("<h2 id=\"change\">The change</h2>\n<p>A click on a box zooms to it.</p>\n", out);
	flame_write(before, after, &diff->comparison, false, out);
	fputs("<h2 id=\"before\">Before</h2>\n", out);
	flame_write(NULL, before, NULL, false, out);
	fputs("<h2 id=\"after\">After</h2>\n", out);
	flame_write(NULL, after, NULL, false, out);
	fprintf(out, "<script>%s</script>\n</body>\n</html>\n", svg_script);
}
