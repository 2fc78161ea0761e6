/* The firefox export: threads with their samples and marks, and counters. Times are milliseconds. */
#include "formats/firefox.h"

#include "base/containers.h"
#include "formats/formats.h"
#include "formats/json_stream.h"
#include "formats/tones.h"
#include "formats/tracks.h"
#include "profile/trust.h"
#include <inttypes.h>

#define PROCESSED_VERSION 60
#define GECKO_VERSION 32

/* The profiler leaves out a sample that is exactly at the end. */
#define END_MARGIN_NS 1000

/* A sample is an instant there, so a long wait is cut into slices: then it fills its place in the timeline,
 * and a range takes its part of it. These bound the slices of one thread, and of all. */
#define SLICES_A_TRACK 2000
#define MAX_SLICES 200000

struct point {
	uint64_t time_ns, value;
	uint32_t node;
};

struct firefox_writer {
	const struct view *view;
	struct site_tree *tree;
	json_t *strings;
	GPtrArray *pids;      /* for each process: unique, though images and hosts may share a pid */
	uint32_t *main_track; /* for each process, or PROFILE_NONE */
	GArray **marks;       /* for each thread: indexes into the profile's, or NULL */
	uint64_t slice_ns;
	FILE *out;
};

static void put_milliseconds(uint64_t ns, FILE *out)
{
	fprintf(out, "%.15g", (double)ns / 1e6);
}

static int compare_points(const void *left, const void *right)
{
	return COMPARE(((const struct point *)left)->time_ns, ((const struct point *)right)->time_ns);
}

static GArray *points_of(struct firefox_writer *writer, const struct track *track)
{
	GArray *points = g_array_new(false, false, sizeof(struct point));

	for (size_t i = 0; i < track->count; i++) {
		const struct profile_sample *sample = track->samples[i];
		struct point point = {sample->time_ns,
		                      view_value_of(writer->view, (struct amount){1, sample->weight}),
		                      site_tree_add(writer->tree, sample)};
		bool is_wait = writer->view->profile->activities[sample->activity].kind != WAIT_NONE &&
		               writer->view->value != VIEW_VALUE_SAMPLES;

		while (is_wait && point.value > writer->slice_ns) {
			struct point slice = {point.time_ns, writer->slice_ns, point.node};

			g_array_append_val(points, slice);
			point.time_ns = subtract_or_zero(point.time_ns, slice.value);
			point.value -= slice.value;
		}
		g_array_append_val(points, point);
	}
	g_array_sort(points, compare_points);
	return points;
}

static void write_samples(struct firefox_writer *writer, const struct track *track)
{
	const struct view *view = writer->view;
	g_autoptr(GArray) list = points_of(writer, track);
	const struct point *points = (struct point *)list->data;
	bool timed = track->event != PROFILE_NONE && view->value != VIEW_VALUE_SAMPLES &&
	             view->profile->events[track->event].unit == SELFPROF_UNIT_NANOSECONDS;
	FILE *out = writer->out;

	fprintf(out, "\"samples\":{\"length\":%u,\"weightType\":\"%s\",", list->len,
	        timed ? "tracing-ms" : "samples");
	JSON_PUT_ARRAY(out, "stack", list->len, fprintf(out, "%u", points[i].node - 1));
	putc(',', out);
	JSON_PUT_ARRAY(out, "time", list->len, put_milliseconds(points[i].time_ns, out));
	putc(',', out);
	if (timed)
		JSON_PUT_ARRAY(out, "weight", list->len, put_milliseconds(points[i].value, out));
	else
		JSON_PUT_ARRAY(out, "weight", list->len, fprintf(out, "%" PRIu64, points[i].value));
	/* The timeline is drawn as tall as this says. Wall time goes without, so that its waits show. */
	if (timed && event_is_clock(&view->profile->events[track->event])) {
		putc(',', out);
		JSON_PUT_ARRAY(out, "threadCPUDelta", list->len, fprintf(out, "%" PRIu64, points[i].value));
	}
	putc('}', out);
}

static json_t *markers_of(struct firefox_writer *writer, const GArray *marks)
{
	json_t *names = json_array(), *times = json_array(), *nulls = json_array(), *instants = json_array();
	json_t *categories = json_array(), *payloads = json_array();

	for (guint i = 0; marks && i < marks->len; i++) {
		const struct mark *mark = &writer->view->profile->marks[g_array_index(marks, size_t, i)];

		json_array_append_new(names, json_integer(json_array_size(writer->strings)));
		json_array_append_new(writer->strings, json_string(mark->name));
		json_array_append_new(times, json_real((double)mark->time_ns / 1e6));
		json_array_append_new(nulls, json_null());
		json_array_append_new(instants, json_integer(0));
		json_array_append_new(categories, json_integer(TONE_MARKER));
		json_array_append_new(payloads, json_pack("{ss}", "type", "Mark"));
	}
	return json_pack("{sI so so so so so so}", "length", (json_int_t)json_array_size(names), "name",
	                 names, "startTime", times, "endTime", nulls, "phase", instants, "category",
	                 categories, "data", payloads);
}

static void write_track(struct firefox_writer *writer, const struct track *track, uint32_t index)
{
	const struct profile *profile = writer->view->profile;
	const struct profile_thread *thread = &profile->threads[track->thread];
	const struct profile_process *process = &profile->processes[thread->process];
	bool first_event = track->event == writer->view->event;
	json_t *name = first_event ? json_string(thread->name)
	                           : json_sprintf("%s: %s", thread->name, profile->events[track->event].name);
	json_t *tid =
		first_event ? json_integer(thread->tid) : json_sprintf("%u.%u", thread->tid, track->event);

	json_put_open(writer->out,
	              json_pack("{so so ss ss ss sb sb sf sf sf sf s[] so}", "name", name, "tid", tid, "pid",
	                        writer->pids->pdata[thread->process], "processName", process->program,
	                        "processType", "default", "isMainThread",
	                        writer->main_track[thread->process] == index, "showMarkersInTimeline", true,
	                        "processStartupTime", (double)process->start_ns / 1e6, "processShutdownTime",
	                        (double)process->end_ns / 1e6, "registerTime", (double)thread->start_ns / 1e6,
	                        "unregisterTime", (double)thread->end_ns / 1e6, "pausedRanges", "markers",
	                        markers_of(writer, first_event ? writer->marks[track->thread] : NULL)));
	write_samples(writer, track);
	fputs("}\n", writer->out);
}

static json_t *new_counter(const struct firefox_writer *writer, const struct profile_reading *reading)
{
	const struct profile_counter *counter = &writer->view->profile->counters[reading->counter];

	return json_pack("{ss ss ss ss ss si s{s[] s[]}}", "name", counter->name, "category", "Counters",
	                 "description", counter->unit == SELFPROF_UNIT_NANOSECONDS ? "Nanoseconds" : "Events",
	                 "color", "ink", "pid", writer->pids->pdata[reading->process], "mainThreadIndex",
	                 (int)writer->main_track[reading->process], "samples", "time", "count");
}

static json_t *counters_of(const struct firefox_writer *writer)
{
	const struct profile *profile = writer->view->profile;
	g_autoptr(GHashTable) index = index_map_new();
	json_t *counters = json_array();

	for (size_t i = 0; i < profile->reading_count; i++) {
		const struct profile_reading *reading = &profile->readings[i];
		uint64_t key = index_pair(reading->process, reading->counter);
		uint32_t at = index_map_get(index, key);
		json_t *samples, *counts;

		if (writer->main_track[reading->process] == PROFILE_NONE)
			continue;
		if (at == INDEX_MISSING) {
			at = index_map_put(index, key, json_array_size(counters));
			json_array_append_new(counters, new_counter(writer, reading));
		}
		samples = json_object_get(json_array_get(counters, at), "samples");
		counts = json_object_get(samples, "count");
		json_array_append_new(json_object_get(samples, "time"),
		                      json_real((double)reading->time_ns / 1e6));
		json_array_append_new(counts, json_integer(reading->value));
		json_object_set_new(samples, "length", json_integer(json_array_size(counts)));
	}
	return counters;
}

/* The report's trust lines, for the profiler's "Profile Info" panel. */
static json_t *trust_section(const struct view *view)
{
	g_autoptr(GArray) lines = trust_lines(view->profile, view->event);
	json_t *entries = json_array();

	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		json_array_append_new(entries, json_pack("{ss ss ss}", "label", line->topic, "format",
		                                         "string", "value", line->text));
	}
	return json_pack("{ss so}", "label", "selfprof", "entries", entries);
}

/* The sampling period, where the event is a clock, and otherwise a millisecond. */
static uint64_t interval_ns(const struct view *view)
{
	const struct profile_event *event =
		view->event == PROFILE_NONE ? NULL : &view->profile->events[view->event];

	if (event && event->clock != PROFILE_NONE)
		event = &view->profile->events[event->clock];
	return event && event->unit == SELFPROF_UNIT_NANOSECONDS && event->period ? event->period : 1000000;
}

static json_t *meta_of(const struct view *view)
{
	const struct profile *profile = view->profile;
	json_t *mark_schema = json_pack("{ss s[sss] s[]}", "name", "Mark", "display", "marker-chart",
	                                "marker-table", "timeline-overview", "fields");

	return json_pack(
		"{si si sf sf sf sf ss ss si si sb sb sb sb so s[o] s[o] s{ss ss ss}}", "version",
		GECKO_VERSION, "preprocessedProfileVersion", PROCESSED_VERSION, "interval",
		(double)interval_ns(view) / 1e6, "startTime", (double)profile->start_realtime_ns / 1e6,
		"profilingStartTime", (double)profile->from_ns / 1e6, "profilingEndTime",
		(double)(profile->until_ns + END_MARGIN_NS) / 1e6, "product", profile->title, "importedFrom",
		"selfprof " SELFPROF_VERSION, "processType", 0, "stackwalk", 1, "symbolicated", true,
		"symbolicationNotSupported", true, "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox",
		true, "categories", firefox_categories(), "markerSchema", mark_schema, "extra",
		trust_section(view), "sampleUnits", "time", "ms", "eventDelay", "ms", "threadCPUDelta", "ns");
}

static void name_processes(struct firefox_writer *writer, const GArray *tracks)
{
	const struct profile *profile = writer->view->profile;
	g_autoptr(GHashTable) seen = index_map_new();

	for (uint32_t i = 0; i < profile->process_count; i++) {
		uint32_t pid = profile->processes[i].pid;
		uint32_t earlier = index_map_put(seen, pid, index_map_get(seen, pid) + 1);

		g_ptr_array_add(writer->pids, earlier ? g_strdup_printf("%u.%u", pid, earlier)
		                                      : g_strdup_printf("%u", pid));
		writer->main_track[i] = PROFILE_NONE;
	}
	for (guint i = 0; i < tracks->len; i++) {
		const struct track *track = &g_array_index(tracks, struct track, i);
		const struct profile_thread *thread = &profile->threads[track->thread];
		uint32_t *main_track = &writer->main_track[thread->process];

		if (track->event == writer->view->event &&
		    (*main_track == PROFILE_NONE || thread_is_main(profile, thread)))
			*main_track = i;
	}
}

/* A mark that no thread set goes to its process's main one. */
static void assign_marks(struct firefox_writer *writer, const GArray *tracks)
{
	const struct profile *profile = writer->view->profile;

	for (size_t i = 0; i < profile->mark_count; i++) {
		uint32_t thread = profile->marks[i].thread,
			 track = writer->main_track[profile->marks[i].process];

		if (thread == PROFILE_NONE && track != PROFILE_NONE)
			thread = g_array_index(tracks, struct track, track).thread;
		if (thread == PROFILE_NONE)
			continue;
		if (!writer->marks[thread])
			writer->marks[thread] = g_array_new(false, false, sizeof(size_t));
		g_array_append_val(writer->marks[thread], i);
	}
}

static uint64_t slice_length(const struct view *view)
{
	const struct profile *profile = view->profile;
	uint64_t least = MAX(interval_ns(view),
	                     subtract_or_zero(profile->until_ns, profile->from_ns) / SLICES_A_TRACK);
	uint64_t bound = 0;

	for (size_t i = 0; i < profile->sample_count; i++)
		if (profile->activities[profile->samples[i].activity].kind != WAIT_NONE)
			bound += profile->samples[i].weight / MAX_SLICES;
	return MAX(least, bound);
}

bool firefox_write(const struct view *view, FILE *out, GError **error)
{
	const struct profile *profile = view->profile;
	g_autoptr(GArray) tracks = tracks_new(view);
	g_autoptr(GPtrArray) pids = g_ptr_array_new_with_free_func(g_free);
	g_autofree uint32_t *main_track = g_new0(uint32_t, profile->process_count + 1);
	g_autofree GArray **marks = g_new0(GArray *, profile->thread_count + 1);
	struct firefox_writer writer = {view,  site_tree_new(profile), json_array(), pids, main_track,
	                                marks, slice_length(view),     out};

	(void)error;
	name_processes(&writer, tracks);
	assign_marks(&writer, tracks);
	json_put_open(out, json_pack("{so so}", "meta", meta_of(view), "counters", counters_of(&writer)));
	JSON_PUT_ARRAY(out, "threads", tracks->len,
	               write_track(&writer, &g_array_index(tracks, struct track, i), i));
	putc(',', out);
	firefox_write_tables(writer.tree, writer.strings, out);
	fputs("}\n", out);

	for (uint32_t i = 0; i < profile->thread_count; i++)
		g_clear_pointer(&marks[i], g_array_unref);
	json_decref(writer.strings);
	site_tree_free(writer.tree);
	return true;
}
