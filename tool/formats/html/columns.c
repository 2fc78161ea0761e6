/* Packs the page's numbers as columns of LEB128, each led by its length. Like values side by side deflate
 * to a few bytes a sample. */
#include "base/containers.h"
#include "base/time_sort.h"
#include "formats/html/page.h"
#include "formats/tones.h"
#include "profile/heap_levels.h"
#include "profile/idle.h"
#include "profile/wait_places.h"
#include <zlib.h>

/* Zero is an empty column. */
struct column {
	GByteArray *bytes;
	uint64_t count;
	uint32_t previous;
};

/* The weight is spread evenly over `length` ticks, of which `last` is the last. */
struct packed_row {
	uint32_t last, length, owner, item;
	uint64_t weight, samples;
};

struct packed_rows {
	struct column last, length, owner, item, weight, samples;
	GArray *pending; /* those of one tick, not yet merged */
};

struct contexts {
	struct column event, thread, label_set, state, idle;
	GHashTable *pairs, *index;
};

static void put_number(GByteArray *bytes, uint64_t value)
{
	uint8_t code[10], *end = code;

	for (; value > 127; value >>= 7)
		*end++ = value | 128;
	*end++ = value;
	g_byte_array_append(bytes, code, end - code);
}

static void put(struct column *column, uint64_t value)
{
	if (!column->bytes)
		column->bytes = g_byte_array_new();
	put_number(column->bytes, value);
	column->count++;
}

/* PROFILE_NONE wraps to zero. */
static void put_optional(struct column *column, uint32_t index)
{
	put(column, (uint32_t)(index + 1));
}

static void put_difference(struct column *column, uint32_t value)
{
	int64_t difference = (int64_t)value - column->previous;

	put(column, difference < 0 ? -2 * difference - 1 : 2 * difference);
	column->previous = value;
}

/* Moves columns to the output. */
#define FINISH(out, ...) finish(out, (struct column *[]){__VA_ARGS__, NULL})

static void finish(GByteArray *out, struct column *const *columns)
{
	for (; *columns; columns++) {
		g_autoptr(GByteArray) bytes = g_steal_pointer(&(*columns)->bytes);

		put_number(out, (*columns)->count);
		if (bytes)
			g_byte_array_append(out, bytes->data, bytes->len);
	}
}

/* What becomes of a function when only the user's frames are shown. web/data.js has the same numbers. */
enum role { ROLE_FOREIGN, ROLE_OWN, ROLE_MARKER, ROLE_GROUP, ROLE_MACHINERY };

static enum role role_of(const struct function *function)
{
	if (function_is_code(function))
		return function->mine ? ROLE_OWN : function->machinery ? ROLE_MACHINERY : ROLE_FOREIGN;
	return function->kind == FUNCTION_GROUP ? ROLE_GROUP : ROLE_MARKER;
}

/* The last function and the last site are [other code], which the page needs for the user's frames. */
static void pack_functions(const struct site_tree *tree, GByteArray *out)
{
	struct column module = {0}, tone = {0}, hue = {0}, role = {0};

	for (uint32_t i = 0; i < tree->function_count; i++) {
		const struct function *function = site_tree_function(tree, i);

		put_optional(&module, function->module);
		put(&tone, tree->functions[i].tone);
		put(&hue, function_hue(function->name, tree->functions[i].tone));
		put(&role, role_of(function));
	}
	put_optional(&module, PROFILE_NONE);
	put(&tone, TONE_MARKER);
	put(&hue, 0);
	put(&role, ROLE_MARKER);
	FINISH(out, &module, &tone, &hue, &role);
}

static void pack_sites(const struct site_tree *tree, GByteArray *out)
{
	struct column function = {0}, file = {0}, line = {0};

	for (uint32_t i = 0; i < tree->site_count; i++) {
		put(&function, tree->sites[i].function);
		put_optional(&file, tree->sites[i].file);
		put(&line, tree->sites[i].line);
	}
	put(&function, tree->function_count);
	put_optional(&file, PROFILE_NONE);
	put(&line, 0);
	FINISH(out, &function, &file, &line);
}

/* Packs the nodes in preorder, and returns each one's place in it, to be freed. */
static uint32_t *pack_nodes(const struct site_tree *tree, GByteArray *out)
{
	uint32_t count = tree->node_count, *place = g_new0(uint32_t, count);
	g_autofree uint32_t *descendants = g_new0(uint32_t, count), *next = g_new0(uint32_t, count);
	g_autofree uint32_t *depths = g_new0(uint32_t, count), *order = g_new0(uint32_t, count);
	struct column depth = {0}, site = {0}, inlined = {0};

	for (uint32_t n = count; n-- > 1;)
		descendants[tree->nodes[n].parent] += descendants[n] + 1;
	for (uint32_t n = 1; n < count; n++) {
		uint32_t parent = tree->nodes[n].parent;

		place[n] = place[parent] + 1 + next[parent];
		next[parent] += descendants[n] + 1;
		depths[n] = depths[parent] + 1;
		order[place[n]] = n;
	}
	for (uint32_t i = 0; i < count; i++) {
		put_difference(&depth, depths[order[i]]);
		put_optional(&site, tree->nodes[order[i]].site);
		put(&inlined, tree->nodes[order[i]].inlined);
	}
	FINISH(out, &depth, &site, &inlined);
	return place;
}

static int compare_rows(const void *left, const void *right)
{
	const struct packed_row *a = left, *b = right;

	if (a->owner != b->owner)
		return COMPARE(a->owner, b->owner);
	return a->item != b->item ? COMPARE(a->item, b->item) : COMPARE(a->length, b->length);
}

static void flush_rows(struct packed_rows *rows)
{
	g_array_sort(rows->pending, compare_rows);
	for (guint i = 0; i < rows->pending->len; i++) {
		struct packed_row *row = &g_array_index(rows->pending, struct packed_row, i);

		if (i + 1 < rows->pending->len && compare_rows(row, row + 1) == 0) {
			row[1].weight += row->weight;
			row[1].samples += row->samples;
			continue;
		}
		put_difference(&rows->last, row->last);
		put(&rows->length, row->length);
		put(&rows->owner, row->owner);
		put_difference(&rows->item, row->item);
		put(&rows->weight, row->weight);
		put(&rows->samples, row->samples);
	}
	g_array_set_size(rows->pending, 0);
}

/* Adds what happened in the `span_ns` before `time_ns`. Rows come in order of time. */
static void add_row(const struct page *page, struct packed_rows *rows, uint64_t time_ns, uint64_t span_ns,
                    struct packed_row row)
{
	/* A time on a boundary closes the tick before it. */
	row.last = MIN(subtract_or_zero(time_ns, page->origin_ns + 1) / page->tick_ns, page->ticks - 1);
	row.length = CLAMP((span_ns + page->tick_ns / 2) / page->tick_ns, 1, row.last + 1);
	row.samples = 1;
	if (rows->pending->len && g_array_index(rows->pending, struct packed_row, 0).last != row.last)
		flush_rows(rows);
	g_array_append_val(rows->pending, row);
}

static struct packed_rows rows_new(void)
{
	return (struct packed_rows){.pending = g_array_new(false, false, sizeof(struct packed_row))};
}

static void finish_rows(struct packed_rows *rows, GByteArray *out)
{
	flush_rows(rows);
	g_array_unref(rows->pending);
	FINISH(out, &rows->last, &rows->length, &rows->owner, &rows->item, &rows->weight, &rows->samples);
}

static uint32_t context_of(struct contexts *contexts, const struct profile_sample *sample, unsigned state,
                           bool idle)
{
	uint64_t key = index_pair(sample->thread, sample->label_set);
	uint32_t pair = index_map_get(contexts->pairs, key), context;

	if (pair == INDEX_MISSING)
		pair = index_map_put(contexts->pairs, key, g_hash_table_size(contexts->pairs));
	key = index_pair(pair, (sample->event * STATE_INDEXES + state) << 1 | idle);
	context = index_map_get(contexts->index, key);
	if (context != INDEX_MISSING)
		return context;
	put(&contexts->event, sample->event);
	put(&contexts->thread, sample->thread);
	put_optional(&contexts->label_set, sample->label_set);
	put(&contexts->state, state);
	put(&contexts->idle, idle);
	return index_map_put(contexts->index, key, g_hash_table_size(contexts->index));
}

/* For each node that a wait ends in, which of `texts` is the report's name for the place. */
static void pack_wait_places(const struct page *page, const uint32_t *node_places, GByteArray *out)
{
	const struct profile *profile = page->view->profile;
	uint32_t event = profile_wall_event(profile);
	struct wait_places *places = page->places;
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	g_autofree uint32_t *of_node = g_new0(uint32_t, page->tree->node_count);
	struct column column = {0};

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const char *text = sample->event == event ? wait_place(places, sample) : NULL;

		if (text && index_find(known, text) == INDEX_MISSING) {
			index_store(known, text, json_array_size(page->wait_places));
			json_array_append_new(page->wait_places, json_string(text));
		}
		if (text)
			of_node[node_places[site_tree_add(page->tree, sample)]] = index_find(known, text);
	}
	for (uint32_t n = 0; event != PROFILE_NONE && n < page->tree->node_count; n++)
		put(&column, of_node[n]);
	FINISH(out, &column);
}

/* A row for each block that is live as some tick ends, with those ticks. */
static struct packed_rows block_rows(const struct page *page, const uint32_t *node_places,
                                     struct contexts *contexts)
{
	const struct profile *profile = page->view->profile;
	uint32_t event = profile_event_of(profile, &heap_live);
	g_autofree struct block_span {
		uint64_t end_ns, length_ns;
		struct profile_sample sample;
	} *spans = g_new(struct block_span, profile->heap.block_count + 1);
	struct packed_rows rows = rows_new();
	size_t count = 0;

	for (size_t i = 0; event != PROFILE_NONE && i < profile->heap.block_count; i++) {
		const struct profile_block *block = &profile->heap.blocks[i];
		uint64_t first = subtract_or_zero(block->sample.time_ns, page->origin_ns + 1) / page->tick_ns;
		uint64_t end = block_end(profile, block) > profile->until_ns
		                       ? page->ticks
		                       : subtract_or_zero(block_end(profile, block), page->origin_ns + 1) /
		                                 page->tick_ns;

		if (first < end && block->sample.time_ns <= profile->until_ns)
			spans[count++] = (struct block_span){page->origin_ns + end * page->tick_ns,
			                                     (end - first) * page->tick_ns, block->sample};
	}
	SORT_BY_TIME(spans, count);
	for (struct block_span *span = spans; span < spans + count; span++) {
		span->sample.event = event;
		add_row(page, &rows, span->end_ns, span->length_ns,
		        (struct packed_row){.owner = context_of(contexts, &span->sample, 0, false),
		                            .item = node_places[site_tree_add(page->tree, &span->sample)],
		                            .weight = span->sample.weight});
	}
	return rows;
}

static void pack_samples(const struct page *page, const uint32_t *node_places, GByteArray *out)
{
	const struct profile *profile = page->view->profile;
	struct contexts contexts = {.pairs = index_map_new(), .index = index_map_new()};
	uint32_t wall = profile_wall_event(profile);
	struct idle *idle = wall == PROFILE_NONE ? NULL : idle_find(profile, wall);
	struct packed_rows rows = rows_new(), blocks = block_rows(page, node_places, &contexts);

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		const struct activity *activity =
			sample_is_placeholder(sample)
				? &(struct activity){SELFPROF_STATE_BLOCKED, .kind = WAIT_OTHER}
				: &profile->activities[sample->activity];
		const struct measure *measure = profile->events[sample->event].measure;
		uint32_t context = context_of(&contexts, sample, state_index(activity),
		                              !measure->derived && sample_is_idle(profile, sample, idle));

		add_row(page, &rows, sample->time_ns,
		        activity->kind != WAIT_NONE && measure->spans ? sample->weight : 0,
		        (struct packed_row){.owner = context,
		                            .item = node_places[site_tree_add(page->tree, sample)],
		                            .weight = sample->weight});
	}
	idle_free(idle);
	g_hash_table_unref(contexts.pairs);
	g_hash_table_unref(contexts.index);
	FINISH(out, &contexts.event, &contexts.thread, &contexts.label_set, &contexts.state, &contexts.idle);
	finish_rows(&rows, out);
	finish_rows(&blocks, out);
}

static void pack_readings(const struct page *page, GByteArray *out)
{
	const struct profile *profile = page->view->profile;
	struct packed_rows rows = rows_new();

	for (size_t i = 0; i < profile->reading_count; i++) {
		const struct profile_reading *reading = &profile->readings[i];

		if (reading->value)
			add_row(page, &rows, reading->time_ns, reading->span_ns,
			        (struct packed_row){.owner = reading->process,
			                            .item = reading->counter,
			                            .weight = reading->value});
	}
	finish_rows(&rows, out);
}

GByteArray *page_columns(const struct page *page)
{
	g_autoptr(GByteArray) plain = g_byte_array_new();
	g_autofree uint32_t *node_places = NULL;
	GByteArray *packed = g_byte_array_new();
	uLongf size;

	pack_functions(page->tree, plain);
	pack_sites(page->tree, plain);
	node_places = pack_nodes(page->tree, plain);
	pack_samples(page, node_places, plain);
	pack_readings(page, plain);
	pack_wait_places(page, node_places, plain);

	size = compressBound(plain->len);
	g_byte_array_set_size(packed, size);
	/* With room for the worst case, only memory can fail, which GLib takes as fatal too. */
	if (compress2(packed->data, &size, plain->data, plain->len, 3) != Z_OK)
		g_error("out of memory");
	return g_byte_array_set_size(packed, size);
}
