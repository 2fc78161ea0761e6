/* The whole profile as JSON. The long tables are written a row at a time, so memory stays flat. */
#include "formats/formats.h"
#include "formats/json_stream.h"
#include "formats/summary.h"
#include "profile/spread.h"
#include <inttypes.h>
#include <string.h>

static json_t *amount_json(struct amount amount)
{
	return json_pack("{so so}", "samples", json_count(amount.samples), "weight",
	                 json_count(amount.weight));
}

static json_t *function_json(const struct function *function, const struct function_row *sums,
                             const struct spread_row *range)
{
	static const char *const kinds[] = {"code",        "root",   "state", "group",
	                                    "interpreted", "kernel", "phase"};
	json_t *row =
		json_pack("{ss ss ss so ss sI so so}", "name", function->name, "linkage", function->linkage,
	                  "kind", kinds[function->kind], "module", json_index(function->module), "file",
	                  function->file, "line", (json_int_t)function->line, "self", amount_json(sums->self),
	                  "total", amount_json(sums->total));

	if (range)
		json_object_set_new(row, "spread",
		                    json_pack("{so so so}", "least", json_count(range->least), "median",
		                              json_count(range->median), "most", json_count(range->most)));
	return row;
}

static void write_functions(const struct view *view, FILE *out)
{
	const struct profile *profile = view->profile;
	struct tally *tally = tally_new(profile, view->event, NULL, NULL);
	struct spread *spread = spread_new(profile, view->event, false, NULL, NULL);
	g_autoptr(GArray) table = function_table_new(profile, tally);
	g_autofree struct function_row *rows = g_new0(struct function_row, profile->function_count + 1);

	for (guint i = 0; i < table->len; i++)
		rows[g_array_index(table, struct function_row, i).function] =
			g_array_index(table, struct function_row, i);
	JSON_PUT_ROWS(out, "functions", profile->function_count,
	              json_put(out, function_json(&profile->functions[i], &rows[i],
	                                          spread->members > 1 ? &spread->rows[i] : NULL)));
	spread_free(spread);
	tally_free(tally);
}

static json_t *location_json(const struct profile *profile, const struct location *location)
{
	json_t *frames = json_array();

	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[location->first_frame + i];

		json_array_append_new(frames,
		                      json_pack("{so ss sI}", "function", json_index(frame->function), "file",
		                                frame->file, "line", (json_int_t)frame->line));
	}
	return json_pack("{so so so}", "module", json_index(location->module), "offset",
	                 json_sprintf("0x%" PRIx64, location->offset), "frames", frames);
}

struct index_text {
	char text[12];
};

static struct index_text index_text(uint32_t index)
{
	struct index_text result = {"null"};

	if (index != PROFILE_NONE)
		snprintf(result.text, sizeof(result.text), "%" PRIu32, index);
	return result;
}

/* Version 1 counts a wait for events as I/O. */
static json_t *activity_json(const struct activity *activity)
{
	bool event = activity->kind == WAIT_EVENT;

	return json_pack("{ss ss ss ss}", "state", state_name(activity->state), "kind",
	                 wait_kind_name(event ? WAIT_IO : activity->kind), "syscall", activity->syscall,
	                 "medium", event ? wait_kind_name(WAIT_EVENT) : io_medium_name(activity->medium));
}

/* The three longest tables hold only numbers, and are written without building a value first. */
static void put_stack(FILE *out, const struct stack *stack)
{
	fprintf(out, "{\"caller\":%s,\"location\":%" PRIu32 "}", index_text(stack->caller).text,
	        stack->location);
}

static void put_sample(FILE *out, const struct profile_sample *sample)
{
	fprintf(out,
	        "{\"time_ns\":%" PRIu64 ",\"event\":%u,\"weight\":%" PRIu64 ",\"thread\":%" PRIu32
	        ",\"stack\":%" PRIu32 ",\"activity\":%u,\"labels\":%s%s%s}",
	        sample->time_ns, sample->event, sample->weight, sample->thread, sample->stack,
	        sample->activity, index_text(sample->label_set).text,
	        sample->bits & SELFPROF_SAMPLE_RECOVERED ? ",\"recovered\":true" : "",
	        sample->bits & SELFPROF_SAMPLE_GUESSED ? ",\"guessed\":true" : "");
}

static void put_reading(FILE *out, const struct profile_reading *reading)
{
	fprintf(out,
	        "{\"time_ns\":%" PRIu64 ",\"counter\":%" PRIu32 ",\"process\":%" PRIu32 ",\"value\":%" PRIu64
	        ",\"scaled\":%s}",
	        reading->time_ns, reading->counter, reading->process, reading->value,
	        reading->running_ns < reading->enabled_ns ? "true" : "false");
}

bool json_write(const struct view *view, FILE *out, GError **error)
{
	const struct profile *profile = view->profile;

	(void)error;
	json_put_open_rounded(out, summary_json(view), 6);
	putc('\n', out);
	write_functions(view, out);
	fputs(",\n", out);
	JSON_PUT_ROWS(out, "locations", profile->location_count,
	              json_put(out, location_json(profile, &profile->locations[i])));
	fputs(",\n", out);
	JSON_PUT_ROWS(out, "stacks", profile->stack_count, put_stack(out, &profile->stacks[i]));
	fputs(",\n", out);
	JSON_PUT_ROWS(out, "activities", profile->activity_count,
	              json_put(out, activity_json(&profile->activities[i])));
	fputs(",\n", out);
	JSON_PUT_CHOSEN(out, "samples", profile->sample_count,
	                !view->event_chosen || view_includes(profile, view->event, &profile->samples[i]),
	                "\n", put_sample(out, &profile->samples[i]));
	fputs(",\n", out);
	JSON_PUT_ROWS(out, "readings", profile->reading_count, put_reading(out, &profile->readings[i]));
	fputs("}\n", out);
	return true;
}
