/* The speedscope export: a "sampled" profile for each track, as its published schema describes. */
#include "base/containers.h"
#include "formats/formats.h"
#include "formats/json_stream.h"
#include "formats/sites.h"
#include "formats/tracks.h"
#include <inttypes.h>

/* The format spells out every sample's whole stack. Past this many, equal stacks are summed, which gives
 * up their order in time for a file that a browser can load. */
#define MAX_ORDERED_SAMPLES 250000

struct speedscope_entry {
	uint32_t node;
	uint64_t value;
};

struct speedscope_writer {
	const struct view *view;
	struct site_tree *tree;
	bool summed;
	GArray *path;
	FILE *out;
};

/* Neighbours with one stack are one entry, and in a summed export all that have it are. */
static GArray *entries_of(struct speedscope_writer *writer, const struct track *track)
{
	GArray *entries = g_array_new(false, false, sizeof(struct speedscope_entry));
	g_autoptr(GHashTable) index = index_map_new();

	for (size_t i = 0; i < track->count; i++) {
		struct speedscope_entry entry = {site_tree_add(writer->tree, track->samples[i]), 0};
		uint32_t at = index_map_get(index, entry.node);

		if (at == INDEX_MISSING || (!writer->summed && at + 1 < entries->len)) {
			at = index_map_put(index, entry.node, entries->len);
			g_array_append_val(entries, entry);
		}
		g_array_index(entries, struct speedscope_entry, at).value +=
			view_value_of(writer->view, (struct amount){1, track->samples[i]->weight});
	}
	return entries;
}

static void write_stack(struct speedscope_writer *writer, uint32_t node)
{
	const struct site_tree *tree = writer->tree;

	g_array_set_size(writer->path, 0);
	for (; node; node = tree->nodes[node].parent)
		g_array_append_val(writer->path, tree->sites[tree->nodes[node].site].function);
	putc('[', writer->out);
	for (guint i = writer->path->len; i-- > 0;)
		fprintf(writer->out, i ? "%u," : "%u", g_array_index(writer->path, uint32_t, i));
	putc(']', writer->out);
}

static void write_track(struct speedscope_writer *writer, const struct track *track)
{
	const struct profile *profile = writer->view->profile;
	const struct profile_thread *thread = &profile->threads[track->thread];
	const struct profile_event *event = &profile->events[track->event];
	bool plain = event->unit == SELFPROF_UNIT_COUNT || writer->view->value == VIEW_VALUE_SAMPLES;
	g_autoptr(GArray) list = entries_of(writer, track);
	const struct speedscope_entry *entries = (struct speedscope_entry *)list->data;
	g_autofree char *name = g_strdup_printf("%s %u: %s%s", thread->name, thread->tid, event->name,
	                                        writer->summed ? ", not in order of time" : "");
	FILE *out = writer->out;

	json_put_open(out, json_pack("{ss ss ss si}", "type", "sampled", "name", name, "unit",
	                             plain ? "none" : unit_words(event->unit)->keyword, "startValue", 0));
	fprintf(out, "\"endValue\":%" PRIu64 ",",
	        view_value_of(writer->view, (struct amount){track->count, track->weight}));
	JSON_PUT_ARRAY(out, "samples", list->len, write_stack(writer, entries[i].node));
	putc(',', out);
	JSON_PUT_ARRAY(out, "weights", list->len, fprintf(out, "%" PRIu64, entries[i].value));
	fputs("}\n", out);
}

static json_t *frame_of(const struct function *function)
{
	json_t *frame = json_pack("{ss}", "name", function->name);

	if (function->file[0])
		json_object_set_new(frame, "file", json_string(function->file));
	if (function->line)
		json_object_set_new(frame, "line", json_integer(function->line));
	return frame;
}

bool speedscope_write(const struct view *view, FILE *out, GError **error)
{
	struct speedscope_writer writer = {view, site_tree_new(view->profile),
	                                   view->profile->sample_count > MAX_ORDERED_SAMPLES,
	                                   g_array_new(false, false, sizeof(uint32_t)), out};
	g_autoptr(GArray) tracks = tracks_new(view);
	g_autofree const struct track **shown = g_new(const struct track *, tracks->len + 1);
	size_t count = 0, first = 0;

	(void)error;
	for (guint i = 0; i < tracks->len; i++) {
		const struct track *track = &g_array_index(tracks, struct track, i);

		if (!track->count)
			continue;
		shown[count] = track;
		/* By samples and not by weight, or an idle thread would be the first thing seen. */
		if (track->event == view->event && track->count > shown[first]->count)
			first = count;
		count++;
	}
	json_put_open(out, json_pack("{ss ss ss sI}", "$schema",
	                             "https://www.speedscope.app/file-format-schema.json", "exporter",
	                             "selfprof@" SELFPROF_VERSION, "name", view->profile->title,
	                             "activeProfileIndex", (json_int_t)first));
	JSON_PUT_ARRAY(out, "profiles", count, write_track(&writer, shown[i]));
	fputs(",\"shared\":{", out);
	JSON_PUT_ARRAY(out, "frames", writer.tree->function_count,
	               json_put(out, frame_of(site_tree_function(writer.tree, i))));
	fputs("}}\n", out);
	g_array_unref(writer.path);
	site_tree_free(writer.tree);
	return true;
}
