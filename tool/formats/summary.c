/* What a profile holds, but for its stacks and samples, as JSON. docs/json.md lists the fields. */
#include "formats/summary.h"
#include "profile/counter_totals.h"
#include "profile/heap_levels.h"
#include "profile/trust.h"
#include <math.h>

static json_t *sentences_json(const GPtrArray *sentences)
{
	json_t *array = json_array();

	for (guint i = 0; i < sentences->len; i++)
		json_array_append_new(array, json_string(sentences->pdata[i]));
	return array;
}

static json_t *trust_json(const struct view *view)
{
	struct trust trust = trust_figures(view->profile, view->event);
	g_autoptr(GArray) lines = trust_lines(view->profile, view->event);
	json_t *texts = json_array();

	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		json_array_append_new(texts, json_pack("{ss ss sb}", "topic", line->topic, "text", line->text,
		                                       "warning", line->warning));
	}
	return json_pack("{so so so so sf sf sf so so so so so so}", "samples",
	                 json_count(trust.totals.samples), "used_cpu_ns", json_count(trust.used_cpu_ns),
	                 "sampled_cpu_ns", json_count(trust.sampled_cpu_ns), "unrecorded_cpu_ns",
	                 json_count(view->profile->unrecorded_cpu_ns), "rate_hz", trust.rate_hz, "asked_hz",
	                 trust.asked_hz, "whole_share", trust.whole_share, "recovered_weight",
	                 json_count(trust.totals.recovered_weight), "guessed_weight",
	                 json_count(trust.totals.guessed_weight), "phase_weight",
	                 json_count(trust.totals.phase_weight), "lost", json_count(trust.lost), "cost_ns",
	                 json_count(trust.cost_ns), "lines", texts);
}

static json_t *event_json(const struct profile_event *event)
{
	json_t *states = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(event->totals.state_weight); i++)
		json_object_set_new(states, state_name(i), json_count(event->totals.state_weight[i]));
	return json_pack("{ss ss ss ss so so so so so}", "name", event->name, "kind", event->measure->name,
	                 "unit", unit_words(event->unit)->keyword, "source",
	                 source_words(event->source)->keyword, "period", json_count(event->period), "clock",
	                 json_index(event->clock), "samples", json_count(event->totals.samples), "weight",
	                 json_count(event->totals.weight), "state_weight", states);
}

static json_t *process_json(const struct profile_process *process)
{
	json_t *object =
		json_pack("{sI sI so ss ss ss ss ss sI ss ss sI}", "pid", (json_int_t)process->pid, "ppid",
	                  (json_int_t)process->ppid, "rank",
	                  process->rank < 0 ? json_null() : json_integer(process->rank), "program",
	                  process->program, "command", process->command, "executable", process->executable,
	                  "directory", process->directory, "host", process->host, "uid",
	                  (json_int_t)process->uid, "kernel", process->kernel, "library_version",
	                  process->library_version, "machine", (json_int_t)process->machine);

	json_object_set_new(object, "title", json_string(process->title));
	json_object_set_new(object, "resident_peak",
	                    process->resident_peak ? json_count(process->resident_peak) : json_null());
	json_object_update_new(
		object,
		json_pack("{so so sb so so ss so ss}", "parent", json_index(process->parent), "previous",
	                  json_index(process->previous), "forked", !!(process->flags & SELFPROF_DUMP_FORKED),
	                  "start_ns", json_count(process->start_ns), "end_ns", json_count(process->end_ns),
	                  "ended", ending_name(process->ending), "exit_status",
	                  process->ending == ENDING_EXITED ? json_integer(process->exit_status) : json_null(),
	                  "stopped_because", stop_reason(process->stop)));
	json_object_update_new(object,
	                       json_pack("{so so so so so so}", "cpu_ns", json_count(process->cpu_ns),
	                                 "sampled_cpu_ns", json_count(process->sampled_cpu_ns), "handler_ns",
	                                 json_count(process->handler_ns), "handler_calls",
	                                 json_count(process->handler_calls), "service_ns",
	                                 json_count(process->service_ns), "lost", json_count(process->lost)));
	return object;
}

static json_t *threads_json(const struct view *view)
{
	const struct profile *profile = view->profile;
	g_autofree struct thread_sum {
		uint64_t samples, weights[4];
	} *sums = g_new0(struct thread_sum, profile->thread_count + 1);
	json_t *array = json_array();

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		if (view_includes(profile, view->event, sample)) {
			sums[sample->thread].samples++;
			sums[sample->thread].weights[SELFPROF_SAMPLE_STATE(sample->bits)] += sample->weight;
		}
	}
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		const struct profile_thread *thread = &profile->threads[i];
		json_t *states = json_object();

		for (size_t state = 0; state < G_N_ELEMENTS(sums->weights); state++)
			json_object_set_new(states, state_name(state), json_count(sums[i].weights[state]));
		json_array_append_new(
			array,
			json_pack("{sI ss so so so ss so so so}", "tid", (json_int_t)thread->tid, "name",
		                  thread->name, "process", json_index(thread->process), "start_ns",
		                  json_count(thread->start_ns), "end_ns", json_count(thread->end_ns), "ended",
		                  ending_name(thread->ending), "cpu_ns",
		                  thread->ending == ENDING_EXITED ? json_count(thread->cpu_ns) : json_null(),
		                  "samples", json_count(sums[i].samples), "state_weight", states));
	}
	return array;
}

static json_t *counter_json(const struct profile_counter *counter, const struct counter_total *total)
{
	return json_pack("{ss ss so so so so so sb sb}", "name", counter->name, "unit",
	                 unit_words(counter->unit)->keyword, "total", json_count(total->value), "readings",
	                 json_count(total->readings), "interval_ns", json_count(counter->interval_ns),
	                 "enabled_ns", json_count(total->enabled_ns), "running_ns",
	                 json_count(total->running_ns), "scaled", counter_is_scaled(total), "user_only",
	                 !!(counter->flags & SELFPROF_COUNTER_USER_ONLY));
}

static json_t *label_set_json(const struct profile *profile, const struct label_set *set)
{
	json_t *object = json_object();

	for (const struct label *label = profile->labels + set->first;
	     label < profile->labels + set->first + set->count; label++)
		json_object_set_new(object, label->key, json_string(label->value));
	return object;
}

static json_t *input_json(const struct input *input)
{
	return json_pack("{ss so sI so so sb sb sb}", "path", input->path, "process",
	                 json_index(input->process), "sequence", (json_int_t)input->sequence, "size",
	                 json_count(input->size), "samples", json_count(input->samples), "sealed",
	                 input->sealed, "live", input->live, "damaged", input->damaged);
}

static json_t *module_json(const struct profile_module *module)
{
	return json_pack("{ss ss ss}", "name", module->name, "path", module->path, "build_id",
	                 module->build_id);
}

static json_t *mark_json(const struct mark *mark)
{
	return json_pack("{so ss so so}", "time_ns", json_count(mark->time_ns), "name", mark->name, "process",
	                 json_index(mark->process), "thread", json_index(mark->thread));
}

static json_t *heap_amount_json(const struct profile *profile, const struct measure *measure)
{
	struct heap_amount total = heap_total(profile, measure);

	return json_pack("{so so so so}", "bytes", json_count(total.bytes), "blocks",
	                 json_count(MIN(round(total.calls), 0x1p62)), "error",
	                 json_count(MIN(heap_error(total), 0x1p62)), "samples", json_count(total.samples));
}

static json_t *heap_json(const struct profile *profile)
{
	if (profile->heap.event == PROFILE_NONE)
		return json_null();
	return json_pack("{so so so so so}", "allocated", heap_amount_json(profile, &heap_allocated), "peak",
	                 heap_amount_json(profile, &heap_at_peak), "live",
	                 heap_amount_json(profile, &heap_live), "peak_ns", json_count(profile->heap.peak_ns),
	                 "unfollowed_bytes", json_count(profile->heap.unfollowed_bytes));
}

/* Sets `key` to an array of `item`, an expression in `i`. */
#define SET_ARRAY(object, key, count, item)                 \
	do {                                                \
		json_t *array = json_array();               \
		for (size_t i = 0; i < (count); i++)        \
			json_array_append_new(array, item); \
		json_object_set_new(object, key, array);    \
	} while (0)

json_t *summary_json(const struct view *view)
{
	const struct profile *profile = view->profile;
	g_autofree struct counter_total *totals = counter_totals_new(profile);
	json_t *summary =
		json_pack("{si ss so so so ss so so}", "version", 1, "command", profile->title,
	                  "start_realtime_ns", json_count(profile->start_realtime_ns), "from_ns",
	                  json_count(profile->from_ns), "until_ns", json_count(profile->until_ns), "filter",
	                  profile->filter, "event", json_index(view->event), "trust", trust_json(view));

	SET_ARRAY(summary, "events", profile->event_count, event_json(&profile->events[i]));
	SET_ARRAY(summary, "processes", profile->process_count, process_json(&profile->processes[i]));
	json_object_set_new(summary, "threads", threads_json(view));
	SET_ARRAY(summary, "modules", profile->module_count, module_json(&profile->modules[i]));
	SET_ARRAY(summary, "counters", profile->counter_count,
	          counter_json(&profile->counters[i], &totals[i]));
	SET_ARRAY(summary, "labels", profile->label_set_count,
	          label_set_json(profile, &profile->label_sets[i]));
	SET_ARRAY(summary, "marks", profile->mark_count, mark_json(&profile->marks[i]));
	SET_ARRAY(summary, "dumps", profile->input_count, input_json(&profile->inputs[i]));
	json_object_set_new(summary, "heap", heap_json(profile));
	json_object_set_new(summary, "notes", sentences_json(profile->notes));
	json_object_set_new(summary, "warnings", sentences_json(profile->warnings));
	json_object_set_new(summary, "symbol_warnings", sentences_json(profile->symbol_warnings));
	return summary;
}
