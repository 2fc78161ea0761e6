/* The page's description of the profile: names, marks, and how far to trust it. */
#include "base/containers.h"
#include "base/readable.h"
#include "formats/html/page.h"
#include "profile/process_names.h"
#include "profile/trust.h"

/* Of more marks than this, an even choice is kept. */
#define MAX_MARKS 20000
#define RESIDENT_STEPS 1000

/* An index for JavaScript, where none is -1. */
static int optional(uint32_t index)
{
	return index == PROFILE_NONE ? -1 : (int)index;
}

static json_t *describe_trust(const struct profile *profile, uint32_t event)
{
	g_autoptr(GArray) lines = trust_lines(profile, event);
	json_t *list = json_array();

	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		json_array_append_new(list, json_pack("{ss ss sb}", "topic", line->topic, "text", line->text,
		                                      "warning", line->warning));
	}
	return list;
}

static void add_figure(json_t *figures, struct short_text value, const char *words)
{
	json_array_append_new(figures, json_pack("[ss]", value.text, words));
}

static json_t *describe_figures(const struct profile *profile, uint32_t event)
{
	struct trust trust = trust_figures(profile, event);
	uint64_t samples = trust.totals.samples - trust.totals.phase_samples;
	json_t *figures = json_array();

	add_figure(figures, text_count(samples), samples == 1 ? "sample" : "samples");
	if (trust.sampled_cpu_ns && trust.used_cpu_ns)
		add_figure(figures, text_percent(trust.sampled_cpu_ns, trust.used_cpu_ns),
		           "of CPU time sampled");
	if (trust.totals.samples)
		add_figure(figures, text_percent(trust.whole_share, 1), "whole stacks");
	add_figure(figures, text_count(trust.lost), "lost");
	/* Looking for waits can cost more than a program that sleeps uses, and a share then means nothing. */
	if (trust.cost_ns && trust.used_cpu_ns >= trust.cost_ns)
		add_figure(figures, text_percent(trust.cost_ns, trust.used_cpu_ns),
		           "of CPU time in the profiler");
	else if (trust.cost_ns)
		add_figure(figures, text_duration(trust.cost_ns), "in the profiler");
	return figures;
}

static json_t *describe_events(const struct profile *profile)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		json_array_append_new(
			list, json_pack("{ss ss sb sb sb si so so}", "name", event->name, "kind",
		                        event->measure->name, "bytes", event->unit == SELFPROF_UNIT_BYTES,
		                        "timed", event->unit == SELFPROF_UNIT_NANOSECONDS, "wall",
		                        event->measure->waits, "clock", optional(event->clock), "figures",
		                        describe_figures(profile, i), "trust", describe_trust(profile, i)));
	}
	return list;
}

static json_t *describe_processes(const struct profile *profile)
{
	const size_t widest = 60;
	struct process_names *names = process_names_new(profile);
	g_autoptr(GHashTable) runs = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *list = json_array();

	/* A program that ran once needs no more than its name. */
	for (uint32_t i = 0; i < profile->process_count; i++) {
		char *program = (char *)profile->processes[i].program;

		g_hash_table_insert(runs, program,
		                    GUINT_TO_POINTER(1 + g_hash_table_contains(runs, program)));
	}
	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];
		g_autofree char *command = process_name(names, i, widest);
		json_t *name =
			process->rank < 0
				? json_sprintf("%s %" G_GUINT32_FORMAT,
		                               GPOINTER_TO_UINT(g_hash_table_lookup(runs, process->program)) >
		                                               1
		                                       ? command
		                                       : process->program,
		                               process->pid)
				: json_sprintf("%s rank %" G_GINT64_FORMAT, process->program, process->rank);

		json_array_append_new(list, json_pack("{so ss sI si}", "name", name, "program",
		                                      process->program, "pid", (json_int_t)process->pid,
		                                      "previous", optional(process->previous)));
	}
	process_names_free(names);
	return list;
}

static json_t *describe_threads(const struct profile *profile)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < profile->thread_count; i++) {
		const struct profile_thread *thread = &profile->threads[i];

		json_array_append_new(list,
		                      json_pack("{ss sI si}", "name", thread->name, "tid",
		                                (json_int_t)thread->tid, "process", (int)thread->process));
	}
	return list;
}

static void describe_labels(const struct profile *profile, json_t *description)
{
	g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	json_t *labels = json_array(), *sets = json_array();

	for (uint32_t i = 0; i < profile->label_set_count; i++) {
		const struct label_set *set = &profile->label_sets[i];
		json_t *members = json_array();

		for (uint32_t j = set->first; j < set->first + set->count; j++) {
			g_autofree char *text =
				g_strconcat(profile->labels[j].key, "=", profile->labels[j].value, NULL);
			uint32_t label = index_find(index, text);

			if (label == INDEX_MISSING) {
				label = index_store(index, g_strdup(text), json_array_size(labels));
				json_array_append_new(labels, json_string(text));
			}
			json_array_append_new(members, json_integer(label));
		}
		json_array_append_new(sets, members);
	}
	json_object_set_new(description, "labels", labels);
	json_object_set_new(description, "labelSets", sets);
}

static json_t *describe_wait_kinds(void)
{
	json_t *list = json_array();

	for (enum wait_kind kind = WAIT_NONE + 1; kind < WAIT_KINDS; kind++)
		json_array_append_new(list, json_string(wait_kind_name(kind)));
	return list;
}

static void set_at_index(json_t *object, uint32_t index, const char *text)
{
	g_autofree char *key = g_strdup_printf("%" G_GUINT32_FORMAT, index);

	json_object_set_new(object, key, json_string(text));
}

static json_t *describe_calls(const struct site_tree *tree)
{
	json_t *calls = json_object();

	for (uint32_t i = 0; i < tree->profile->activity_count; i++)
		if (tree->site_of_activity[i] != PROFILE_NONE)
			set_at_index(calls, tree->sites[tree->site_of_activity[i]].function,
			             tree->profile->activities[i].syscall);
	return calls;
}

static void describe_code(const struct page *page, json_t *description)
{
	const struct profile *profile = page->view->profile;
	json_t *functions = json_array(), *folded = json_object(), *modules = json_array();

	for (uint32_t i = 0; i < page->tree->function_count; i++) {
		const struct function *function = site_tree_function(page->tree, i);
		g_autofree char *key = g_strdup_printf("%" G_GUINT32_FORMAT, i);

		json_array_append_new(functions, json_string(function->name));
		if (strcmp(function->label, function->name) != 0)
			json_object_set_new(folded, key, json_string(function->label));
	}
	json_array_append_new(functions, json_string(OTHER_CODE));
	for (uint32_t i = 0; i < profile->module_count; i++)
		json_array_append_new(modules, json_string(profile->modules[i].name));
	json_object_set_new(description, "functions", functions);
	json_object_set_new(description, "folded", folded);
	json_object_set_new(description, "calls", describe_calls(page->tree));
	json_object_set_new(description, "modules", modules);
	json_object_set_new(description, "files", page_excerpts(page));
}

static json_t *describe_counters(const struct profile *profile)
{
	g_autofree bool *scaled = g_new0(bool, profile->counter_count + 1);
	json_t *list = json_array();

	for (size_t i = 0; i < profile->reading_count; i++)
		scaled[profile->readings[i].counter] |=
			profile->readings[i].running_ns < profile->readings[i].enabled_ns;
	for (uint32_t i = 0; i < profile->counter_count; i++) {
		const struct profile_counter *counter = &profile->counters[i];

		json_array_append_new(list, json_pack("{so sb}", "name",
		                                      json_sprintf("%s%s%s", counter->name,
		                                                   counter->flags & SELFPROF_COUNTER_USER_ONLY
		                                                           ? " (user only)"
		                                                           : "",
		                                                   scaled[i] ? " (scaled)" : ""),
		                                      "timed", counter->unit == SELFPROF_UNIT_NANOSECONDS));
	}
	return list;
}

static void describe_marks(const struct page *page, json_t *description)
{
	const struct profile *profile = page->view->profile;
	size_t kept = MIN(profile->mark_count, MAX_MARKS);
	json_t *list = json_array();

	for (size_t i = 0; i < kept; i++) {
		const struct mark *mark = &profile->marks[i * profile->mark_count / kept];
		double tick = (double)subtract_or_zero(mark->time_ns, page->origin_ns) / page->tick_ns;

		json_array_append_new(list, json_pack("{sf ss si}", "tick", tick, "name", mark->name,
		                                      "process", (int)mark->process));
	}
	json_object_set_new(description, "marks", list);
	json_object_set_new(description, "marksOmitted", json_integer(profile->mark_count - kept));
}

/* Of each process's readings, the highest in each step of time. */
static json_t *describe_residents(const struct page *page)
{
	const struct profile *profile = page->view->profile;
	g_autofree json_t **latest = g_new0(json_t *, profile->process_count + 1);
	json_t *list = json_array();
	json_int_t step = page->ticks / RESIDENT_STEPS + 1;

	for (size_t i = 0; i < profile->heap.resident_count; i++) {
		const struct resident_reading *reading = &profile->heap.residents[i];
		const struct profile_process *process = &profile->processes[reading->process];
		json_int_t tick =
			subtract_or_zero(reading->time_ns, page->origin_ns) / page->tick_ns / step * step;
		json_t **last = &latest[reading->process];

		if (!process->selected || tick >= page->ticks)
			continue;
		if (!*last || json_integer_value(json_object_get(*last, "from")) != tick) {
			uint64_t last_tick =
				subtract_or_zero(process->end_ns, page->origin_ns) / page->tick_ns;

			if (*last)
				json_object_set_new(*last, "until", json_integer(tick));
			*last = json_pack("{sI sI si sI}", "from", tick, "until", (json_int_t)last_tick + 1,
			                  "process", (int)reading->process, "bytes", (json_int_t)0);
			json_array_append_new(list, *last);
		}
		if ((json_int_t)reading->bytes > json_integer_value(json_object_get(*last, "bytes")))
			json_object_set_new(*last, "bytes", json_integer((json_int_t)reading->bytes));
	}
	return list;
}

/* --event may name a counter, which the page shows beside any event. */
static uint32_t first_event(const struct view *view)
{
	uint32_t peak = profile_event_of(view->profile, &heap_at_peak);

	if (!view->event_chosen && peak != PROFILE_NONE && view->profile->events[peak].totals.samples)
		return peak;
	return view->event == PROFILE_NONE && view->profile->event_count ? 0 : view->event;
}

json_t *page_description(const struct page *page)
{
	const struct view *view = page->view;
	const struct profile *profile = view->profile;
	uint32_t event = first_event(view);
	json_t *description = json_object();
	const struct {
		const char *key;
		json_t *value;
	} fields[] = {
		{"title", json_string(profile->title)},
		{"host", json_string(profile->process_count ? profile->processes[0].host : "")},
		{"filter", json_string(profile->filter)},
		{"startedMs", json_integer(profile->start_realtime_ns / 1000000)},
		{"durationNs", json_integer(subtract_or_zero(profile->until_ns, profile->from_ns))},
		{"originNs", json_integer(page->origin_ns)},
		{"tickNs", json_integer(page->tick_ns)},
		{"ticks", json_integer(page->ticks)},
		{"event", json_integer(optional(event))},
		{"bySamples", json_boolean(view->value == VIEW_VALUE_SAMPLES)},
		{"countsIdle", json_boolean(view->counts_idle)},
		{"frames", json_pack("{sb sb}", "mine",
	                             view->frames == FRAMES_MINE ||
	                                     (profile->has_own_code && view->frames == FRAMES_DEFAULT),
	                             "switchable", view->frames != FRAMES_MINE)},
		{"waitPlaces", json_incref(page->wait_places)},
		{"holders", page_holders(page)},
		{"waitKinds", describe_wait_kinds()},
		{"events", describe_events(profile)},
		{"trust", event == PROFILE_NONE ? describe_trust(profile, PROFILE_NONE) : json_array()},
		{"processes", describe_processes(profile)},
		{"threads", describe_threads(profile)},
		{"counters", describe_counters(profile)},
		{"residents", describe_residents(page)},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		json_object_set_new(description, fields[i].key, fields[i].value);
	describe_labels(profile, description);
	describe_code(page, description);
	describe_marks(page, description);
	return description;
}
