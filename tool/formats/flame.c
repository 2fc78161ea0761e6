/* Draws flame graphs as SVG: of one profile, or of the change between two. */
#include "formats/flame.h"

#include "base/containers.h"
#include "base/readable.h"
#include "formats/formats.h"
#include "formats/html/assets.h"
#include "formats/tones.h"
#include "profile/idle.h"
#include "profile/trust.h"
#include <math.h>
#include <string.h>

/* In pixels. web/svg-zoom.js fits names by the same rule. */
#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 18
#define LINE_HEIGHT 17
#define CHARACTER_WIDTH 7.3
#define MIN_BOX_WIDTH 0.2
#define HEADING_COLUMNS 160

enum side { BEFORE, AFTER, SIDES };

struct box {
	const char *name, *label;
	const struct function_change *function; /* over all of its callers; NULL unless two are compared */
	uint32_t parent, depth;
	uint8_t tone;
	struct amount self[SIDES], total[SIDES];
	uint64_t width, left, filled; /* in the view's value; `filled` by the children placed so far */
};

struct graph {
	const struct view *views[SIDES]; /* one profile is drawn as AFTER, with no BEFORE */
	const struct comparison *comparison;
	struct box *boxes; /* a parent precedes its children */
	uint32_t box_count;
	uint64_t idle_ns; /* left out */
	GPtrArray *heading;
};

/* Adds a profile's stacks to those of the same names. */
static void merge_side(struct graph *graph, enum side side, GHashTable *names, GHashTable *boxes)
{
	const struct view *view = graph->views[side];
	const struct profile *profile = view->profile;
	struct idle *idle = idle_of_view(view);
	struct tally *tally = tally_new(profile, view->event, sample_is_not_idle, idle);
	struct tally *aside = tally_new(profile, view->event, sample_is_idle, idle);
	struct call_tree *tree = call_tree_new(profile, tally, CALL_TREE_STATES | CALL_TREE_BY_NAME);
	g_autofree uint8_t *tones = function_tones(profile);
	g_autofree uint32_t *box_of = g_new0(uint32_t, tree->count);

	graph->boxes[0].total[side] = tree->nodes[0].total;
	for (uint32_t n = 1; n < tree->count; n++) {
		const struct call_node *node = &tree->nodes[n];
		struct box box = {.name = profile->functions[node->function].name,
		                  .label = profile->functions[node->function].label,
		                  .parent = box_of[node->parent],
		                  .depth = node->depth,
		                  .tone = tones[node->function]};
		uint32_t name = index_find(names, box.name);

		if (name == INDEX_MISSING)
			name = index_store(names, box.name, g_hash_table_size(names));
		box_of[n] = index_map_get(boxes, index_pair(box.parent, name));
		if (box_of[n] == INDEX_MISSING)
			box_of[n] = index_map_put(boxes, index_pair(box.parent, name),
			                          ARRAY_ADD(graph->boxes, graph->box_count, box));
		amount_add(&graph->boxes[box_of[n]].self[side], node->self);
		amount_add(&graph->boxes[box_of[n]].total[side], node->total);
	}
	graph->idle_ns += aside->total.weight;
	call_tree_free(tree);
	tally_free(tally);
	tally_free(aside);
	idle_free(idle);
}

static uint64_t value_of(const struct graph *graph, struct amount amount)
{
	return view_value_of(graph->views[AFTER], amount);
}

static void find_functions(struct graph *graph)
{
	GArray *functions = graph->comparison->functions;
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < functions->len; i++) {
		struct function_change *function = &g_array_index(functions, struct function_change, i);

		g_hash_table_insert(by_name, (char *)function->name, function);
	}
	for (uint32_t i = 1; i < graph->box_count; i++)
		graph->boxes[i].function = g_hash_table_lookup(by_name, graph->boxes[i].name);
}

static void build_boxes(struct graph *graph)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) boxes = index_map_new();

	ARRAY_ADD(graph->boxes, graph->box_count,
	          (struct box){.name = "all", .label = "all", .tone = TONE_MARKER});
	if (graph->views[BEFORE])
		merge_side(graph, BEFORE, names, boxes);
	merge_side(graph, AFTER, names, boxes);
	if (graph->comparison)
		find_functions(graph);
	for (uint32_t i = graph->box_count; i-- > 1;) {
		struct box *box = &graph->boxes[i];

		box->width += MAX(value_of(graph, box->self[BEFORE]), value_of(graph, box->self[AFTER]));
		graph->boxes[box->parent].width += box->width;
	}
}

static double pixels(const struct graph *graph, uint64_t value)
{
	return (double)value * (WIDTH - 2 * MARGIN) / graph->boxes[0].width;
}

static int compare_boxes(const void *left, const void *right)
{
	const struct box *a = *(struct box *const *)left, *b = *(struct box *const *)right;

	if (a->depth != b->depth)
		return COMPARE(a->depth, b->depth);
	return a->width != b->width ? COMPARE(b->width, a->width) : g_strcmp0(a->name, b->name);
}

/* The boxes wide enough to draw, row by row, with siblings placed widest first. */
static GPtrArray *place_boxes(struct graph *graph)
{
	GPtrArray *drawn = g_ptr_array_new();

	for (uint32_t i = 0; i < graph->box_count; i++)
		if (graph->boxes[i].width && pixels(graph, graph->boxes[i].width) >= MIN_BOX_WIDTH)
			g_ptr_array_add(drawn, &graph->boxes[i]);
	g_ptr_array_sort(drawn, compare_boxes);
	for (guint i = 1; i < drawn->len; i++) {
		struct box *box = drawn->pdata[i], *parent = &graph->boxes[box->parent];

		box->left = parent->left + parent->filled;
		parent->filled += box->width;
	}
	return drawn;
}

static struct short_text value_text(const struct graph *graph, uint64_t value)
{
	const struct view *view = graph->views[AFTER];

	return view->value == VIEW_VALUE_SAMPLES
	               ? text_count(value)
	               : text_weight(value, view->profile->events[view->event].unit);
}

/* -1, 0 or 1: the direction of a change, if that exceeds noise. */
static int real_direction(const struct graph *graph, struct change change)
{
	return exceeds_noise(&graph->comparison->model, change)
	               ? COMPARE(change.after.weight, change.before.weight)
	               : 0;
}

static int own_change(const struct graph *graph, const struct box *box)
{
	return real_direction(graph, (struct change){box->total[BEFORE], box->total[AFTER]});
}

/* A function with many callers can change beyond doubt where none of its boxes has the samples to show it. */
static int real_change(const struct graph *graph, const struct box *box)
{
	int direction = COMPARE(box->total[AFTER].weight, box->total[BEFORE].weight);

	if (box->function && real_direction(graph, box->function->total) == direction)
		return direction;
	return own_change(graph, box);
}

static char *amount_text(const struct graph *graph, const struct box *box)
{
	uint64_t before = value_of(graph, box->total[BEFORE]), after = value_of(graph, box->total[AFTER]);

	if (!graph->views[BEFORE])
		return g_strdup_printf("%s, %s", value_text(graph, after).text,
		                       text_percent(after, graph->boxes[0].width).text);
	if (before == after)
		return g_strdup_printf("%s, unchanged", value_text(graph, after).text);
	return g_strdup_printf("%s to %s, %c%s%s", value_text(graph, before).text,
	                       value_text(graph, after).text, after > before ? '+' : '-',
	                       value_text(graph, MAX(before, after) - MIN(before, after)).text,
	                       own_change(graph, box)    ? ""
	                       : real_change(graph, box) ? ", beyond noise over all its callers"
	                                                 : ", within noise");
}

/* As 0xRRGGBB, since not every reader of SVG knows hsl(). */
static unsigned rgb_of(double hue, double saturation, double lightness)
{
	static const int phases[] = {0, 8, 4};
	unsigned rgb = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
		double k = fmod(phases[i] + hue / 30, 12),
		       swing = saturation * fmin(lightness, 1 - lightness);

		rgb = rgb << 8 | lround(255 * (lightness - swing * fmax(-1, fmin(fmin(k - 3, 9 - k), 1))));
	}
	return rgb;
}

/* The light theme of web/page.css. */
static unsigned tone_colour(const struct box *box)
{
	static const double saturations[TONE_MARKER] = {0.92, 0.78, 0.34, 0.45};
	static const unsigned states[STATE_INDEXES] = {0xf08c3a, 0xde6a55, 0xe3c13b, 0xcf83d5, 0x6aa7e8,
	                                               0xb4c3d3, 0x45b8b0, 0xa8a39a, 0x9cc3ec, 0xa98ae8};

	if (box->tone >= TONE_STATE)
		return states[box->tone - TONE_STATE];
	if (box->tone == TONE_MARKER)
		return 0xd4d2ce;
	return rgb_of(function_hue(box->name, box->tone), saturations[box->tone], 0.72);
}

/* The colour deepens with the part of the box that the change accounts for. */
static unsigned change_colour(const struct graph *graph, const struct box *box)
{
	double before = value_of(graph, box->total[BEFORE]), after = value_of(graph, box->total[AFTER]);
	int direction = real_change(graph, box);

	if (!direction)
		return 0xe2e0dc;
	return rgb_of(direction > 0 ? 6 : 212, 0.85, 0.9 - 0.27 * fabs(after - before) / (double)box->width);
}

G_GNUC_PRINTF(2, 3) static void print_markup(FILE *out, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_markup_vprintf_escaped(format, arguments);
	va_end(arguments);
	fputs(text, out);
}

/* As much of a name's beginning as fits, to be freed. */
static char *label_of(const char *name, long columns)
{
	g_autofree char *start = NULL;

	if (g_utf8_strlen(name, -1) <= columns)
		return g_strdup(name);
	if (columns < 3)
		return g_strdup("");
	start = g_utf8_substring(name, 0, columns - 1);
	return g_strconcat(start, "\u2026", NULL);
}

static void draw_box(const struct graph *graph, const struct box *box, unsigned top, FILE *out)
{
	double x = MARGIN + pixels(graph, box->left), width = pixels(graph, box->width);
	g_autofree char *amount = amount_text(graph, box);
	g_autofree char *label = label_of(box->label, (width - 6) / CHARACTER_WIDTH);
	unsigned y = top + box->depth * ROW_HEIGHT;

	print_markup(out,
	             "<g data-name=\"%s\"><title>%s (%s)</title>"
	             "<rect x=\"%.3f\" y=\"%u\" width=\"%.3f\" height=\"%d\" fill=\"#%06x\"/>"
	             "<text x=\"%.1f\" y=\"%u\">%s</text></g>\n",
	             box->label, box->name, amount, x, y, width, ROW_HEIGHT - 1,
	             graph->views[BEFORE] ? change_colour(graph, box) : tone_colour(box), x + 3, y + 13,
	             label);
}

G_GNUC_PRINTF(2, 3) static void add_heading(struct graph *graph, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_ptr_array_add(graph->heading, text_fit(text, HEADING_COLUMNS));
}

/* A picture travels without its report, so it carries the report's warnings. */
static void add_warnings(struct graph *graph, enum side side, const char *prefix)
{
	const struct profile *profile = graph->views[side]->profile;
	g_autoptr(GArray) lines = trust_lines(profile, graph->views[side]->event);

	if (profile->filter[0])
		add_heading(graph, "%sFilter: %s", prefix, profile->filter);
	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		if (line->warning)
			add_heading(graph, "%s%s: %s", prefix, line->topic, line->text);
	}
}

static void compose_heading(struct graph *graph)
{
	const struct view *before = graph->views[BEFORE], *after = graph->views[AFTER];
	const char *event = after->profile->events[after->event].name;
	struct amount total = graph->boxes[0].total[AFTER];

	if (before) {
		g_autofree char *change = amount_text(graph, &graph->boxes[0]);

		if (g_str_equal(before->profile->title, after->profile->title))
			add_heading(graph, "%s", after->profile->title);
		else
			add_heading(graph, "%s, then %s", before->profile->title, after->profile->title);
		add_heading(graph, "%s: %s. Red grew, blue shrank, grey did not change beyond noise.", event,
		            change);
		add_warnings(graph, BEFORE, "Before. ");
	} else {
		add_heading(graph, "%s", after->profile->title);
		add_heading(graph, "%s: %s in %s sample%s. Callees are below their callers.", event,
		            text_weight(total.weight, after->profile->events[after->event].unit).text,
		            text_count(total.samples).text, text_plural(total.samples));
	}
	if (graph->idle_ns)
		add_heading(graph, "%s of idle waits is left out; %s.", text_duration(graph->idle_ns).text,
		            graph->comparison ? "--idle counts them" : "the page has it");
	add_warnings(graph, AFTER, before ? "After. " : "");
}

static void draw_graph(struct graph *graph, bool whole_file, FILE *out)
{
	g_autoptr(GPtrArray) heading = graph->heading = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) drawn = NULL;
	unsigned top, height;

	build_boxes(graph);
	compose_heading(graph);
	drawn = place_boxes(graph);
	top = 2 * MARGIN + heading->len * LINE_HEIGHT;
	height = top + MARGIN;
	if (drawn->len)
		height += (((struct box *)drawn->pdata[drawn->len - 1])->depth + 1) * ROW_HEIGHT;

	fprintf(out,
	        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
	        "font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"12\" fill=\"#1f1a14\">\n"
	        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
	        WIDTH, height, WIDTH, height);
	for (guint i = 0; i < heading->len; i++)
		print_markup(out, "<text x=\"%d\" y=\"%u\" font-weight=\"%s\">%s</text>\n", MARGIN,
		             MARGIN + 12 + i * LINE_HEIGHT, i ? "normal" : "bold", (char *)heading->pdata[i]);
	fprintf(out, "<g%s class=\"boxes\">\n", whole_file ? " id=\"boxes\"" : "");
	for (guint i = 0; i < drawn->len; i++)
		draw_box(graph, drawn->pdata[i], top, out);
	fputs("</g>\n", out);
	g_free(graph->boxes);
}

const char flame_style[] = ".boxes g{cursor:pointer}.boxes rect{stroke:#fff;stroke-width:.4}"
			   ".boxes g:hover rect{stroke:#1f1a14;stroke-width:1}";

void flame_write(const struct view *before, const struct view *after, const struct comparison *comparison,
                 bool whole_file, FILE *out)
{
	struct graph graph = {.views = {before, after}, .comparison = comparison};

	if (whole_file)
		fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	draw_graph(&graph, whole_file, out);
	if (whole_file)
		fprintf(out, "<style>%s</style>\n<script><![CDATA[\n%s]]></script>\n", flame_style,
		        svg_script);
	fputs("</svg>\n", out);
}

bool svg_write(const struct view *view, FILE *out, GError **error)
{
	(void)error;
	flame_write(NULL, view, NULL, true, out);
	return true;
}
