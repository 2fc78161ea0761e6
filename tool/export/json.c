/* The whole profile as JSON. The long tables are written a row at a time, so memory stays flat. */
#include "export/export.h"
#include "export/summary.h"
#include "profile/spread.h"
#include <inttypes.h>
#include <string.h>

static void write_row(FILE *out, bool first, json_t *row)
{
	fputs(first ? "\n" : ",\n", out);
	json_dumpf(row, out, JSON_COMPACT);
	json_decref(row);
}

static json_t *amount_json(struct amount amount)
{
	return json_pack("{so so}", "samples", json_count(amount.samples), "weight",
	                 json_count(amount.weight));
}

static void write_functions(const struct view *view, FILE *out)
{
	static const char *const kinds[] = {"code", "root", "state", "group"};
	const struct profile *profile = view->profile;
	struct tally *tally = tally_new(profile, view->event, NULL, NULL);
	struct spread *spread = spread_new(profile, view->event, false, NULL, NULL);
	g_autoptr(GArray) table = function_table_new(profile, tally);
	g_autofree struct function_row *rows = g_new0(struct function_row, profile->function_count + 1);

	for (guint i = 0; i < table->len; i++)
		rows[g_array_index(table, struct function_row, i).function] =
			g_array_index(table, struct function_row, i);
	fputs(",\n\"functions\":[", out);
	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function *function = &profile->functions[i];
		const struct spread_row *range = &spread->rows[i];
		json_t *row = json_pack("{ss ss ss so ss sI so so}", "name", function->name, "linkage",
		                        function->linkage, "kind", kinds[function->kind], "module",
		                        json_index(function->module), "file", function->file, "line",
		                        (json_int_t)function->line, "self", amount_json(rows[i].self),
		                        "total", amount_json(rows[i].total));

		if (spread->members > 1)
			json_object_set_new(row, "spread",
			                    json_pack("{so so so}", "least", json_count(range->least),
			                              "median", json_count(range->median), "most",
			                              json_count(range->most)));
		write_row(out, !i, row);
	}
	fputs("]", out);
	spread_free(spread);
	tally_free(tally);
}

static json_t *location_json(const struct profile *profile, const struct location *location)
{
	json_t *frames = json_array();

	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct frame *frame = &profile->frames[location->first_frame + i];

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

static void write_stacks(const struct profile *profile, FILE *out)
{
	fputs(",\n\"locations\":[", out);
	for (uint32_t i = 0; i < profile->location_count; i++)
		write_row(out, !i, location_json(profile, &profile->locations[i]));
	fputs("],\n\"stacks\":[", out);
	for (uint32_t i = 0; i < profile->stack_count; i++)
		fprintf(out, "%s\n{\"caller\":%s,\"location\":%" PRIu32 "}", i ? "," : "",
		        index_text(profile->stacks[i].caller).text, profile->stacks[i].location);
	fputs("],\n\"activities\":[", out);
	for (uint32_t i = 0; i < profile->activity_count; i++) {
		const struct activity *activity = &profile->activities[i];

		write_row(out, !i,
		          json_pack("{ss ss ss}", "state", state_name(activity->state), "kind",
		                    wait_kind_name(activity->kind), "syscall", activity->syscall));
	}
	fputs("]", out);
}

static void write_timeline(const struct view *view, FILE *out)
{
	const struct profile *profile = view->profile;
	const char *separator = "";

	fputs(",\n\"samples\":[", out);
	for (size_t i = 0; i < profile->sample_count && !ferror(out); i++) {
		const struct sample *sample = &profile->samples[i];

		if (view->event_chosen && !view_includes(profile, view->event, sample))
			continue;
		fprintf(out,
		        "%s\n{\"time_ns\":%" PRIu64 ",\"event\":%u,\"weight\":%" PRIu64 ",\"thread\":%" PRIu32
		        ",\"stack\":%" PRIu32 ",\"activity\":%u,\"labels\":%s%s}",
		        separator, sample->time_ns, sample->event, sample->weight, sample->thread,
		        sample->stack, sample->activity, index_text(sample->label_set).text,
		        sample->bits & SELFPROF_SAMPLE_RECOVERED ? ",\"recovered\":true" : "");
		separator = ",";
	}
	fputs("],\n\"readings\":[", out);
	for (size_t i = 0; i < profile->reading_count && !ferror(out); i++) {
		const struct reading *reading = &profile->readings[i];

		fprintf(out,
		        "%s\n{\"time_ns\":%" PRIu64 ",\"counter\":%" PRIu32 ",\"process\":%" PRIu32
		        ",\"value\":%" PRIu64 ",\"scaled\":%s}",
		        i ? "," : "", reading->time_ns, reading->counter, reading->process, reading->value,
		        reading->running_ns < reading->enabled_ns ? "true" : "false");
	}
	fputs("]", out);
}

bool json_write(const struct view *view, FILE *out, GError **error)
{
	json_t *summary = summary_json(view);

	(void)error;
	fputc('{', out);
	json_dumpf(summary, out, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(6));
	json_decref(summary);
	write_functions(view, out);
	write_stacks(view->profile, out);
	write_timeline(view, out);
	fputs("}\n", out);
	return true;
}
