/* The callgrind export: each function's own cost and its calls' costs, by instruction and line.
 * Sampling counts no calls, so a call's count is the number of samples in it. */
#include "base/containers.h"
#include "formats/formats.h"
#include "profile/trust.h"
#include <inttypes.h>

#define UNKNOWN "???"

/* One event's cost at a frame: its own, or that of a call from it. */
struct cost {
	uint32_t function, frame, location;
	uint32_t callee; /* or PROFILE_NONE */
	uint32_t column;
	uint64_t samples, value;
};

struct callgrind_writer {
	const struct view *view;
	const struct profile *profile;
	FILE *out;
	uint32_t events[PROFILE_MAX_EVENTS], event_count;
	uint64_t totals[PROFILE_MAX_EVENTS];
	struct cost *costs;
	size_t cost_count;
	GHashTable *objects, *files, *functions; /* name -> its short form */
};

static void add_cost(struct callgrind_writer *writer, GHashTable *known, struct cost cost)
{
	uint64_t key = index_pair(cost.frame, cost.callee);
	uint32_t index = index_map_get(known, key);

	if (index >= writer->cost_count) {
		index_map_put(known, key, ARRAY_ADD(writer->costs, writer->cost_count, cost));
		return;
	}
	writer->costs[index].samples += cost.samples;
	writer->costs[index].value += cost.value;
}

/* Readers take a function's total to be the sum of the calls to it. So that recursion does not count a
 * sample twice, only the outermost call to each function on a stack carries its cost. */
static void add_stack(struct callgrind_writer *writer, GHashTable *known, GArray *path, size_t *seen,
                      size_t stamp, struct cost cost)
{
	const struct profile *profile = writer->profile;
	const uint64_t value = cost.value;

	cost.frame = PROFILE_NONE;
	for (guint i = path->len; i--;) {
		uint32_t location = g_array_index(path, uint32_t, i),
			 first = profile->locations[location].first_frame;

		for (uint32_t frame = first + profile->locations[location].frame_count; frame-- > first;) {
			cost.callee = profile->frames[frame].function;
			cost.value = seen[cost.callee] == stamp ? 0 : value;
			seen[cost.callee] = stamp;
			if (cost.frame != PROFILE_NONE)
				add_cost(writer, known, cost);
			cost.function = cost.callee;
			cost.frame = frame;
			cost.location = location;
		}
	}
	cost.callee = PROFILE_NONE;
	cost.value = value;
	add_cost(writer, known, cost);
}

static void add_event(struct callgrind_writer *writer, uint32_t column)
{
	const struct profile *profile = writer->profile;
	struct tally *tally = tally_new(profile, writer->events[column], NULL, NULL);
	g_autoptr(GHashTable) known = index_map_new();
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	size_t *seen = g_new0(size_t, profile->function_count);

	writer->totals[column] = view_value_of(writer->view, tally->total);
	for (size_t i = 0; i < tally->count; i++) {
		struct amount amount = tally->entries[i].amount;

		g_array_set_size(path, 0);
		for (uint32_t at = tally->entries[i].stack; at != PROFILE_NONE;
		     at = profile->stacks[at].caller)
			g_array_append_val(path, profile->stacks[at].location);
		add_stack(writer, known, path, seen, i + 1,
		          (struct cost){.column = column,
		                        .samples = amount.samples,
		                        .value = view_value_of(writer->view, amount)});
	}
	g_free(seen);
	tally_free(tally);
}

static int by_function(const void *left, const void *right)
{
	const struct cost *a = left, *b = right;

	if (a->function != b->function)
		return COMPARE(a->function, b->function);
	if (a->frame != b->frame)
		return COMPARE(a->frame, b->frame);
	return a->callee != b->callee ? COMPARE(a->callee, b->callee) : COMPARE(a->column, b->column);
}

/* Every name gets a number, so one that itself starts with "(1)" is not taken for a number. */
static void write_name(struct callgrind_writer *writer, const char *key, GHashTable *numbers,
                       const char *name)
{
	uint32_t number;

	if (!name[strspn(name, " ")])
		name = UNKNOWN;
	number = index_find(numbers, name);
	if (number != INDEX_MISSING)
		fprintf(writer->out, "%s=(%u)\n", key, number);
	else
		fprintf(writer->out, "%s=(%u) %s\n", key,
		        index_store(numbers, name, g_hash_table_size(numbers) + 1), name);
}

/* `caller_file` is NULL unless the function is being called. A callee in that same file must not name it
 * again: callgrind_annotate shortens the two differently, and would then see two functions. */
static void write_function(struct callgrind_writer *writer, uint32_t index, const char *caller_file)
{
	const struct function *function = &writer->profile->functions[index];
	bool called = caller_file;

	write_name(writer, called ? "cob" : "ob", writer->objects,
	           function->module == PROFILE_NONE ? "" : writer->profile->modules[function->module].path);
	if (!called || strcmp(caller_file, function->file) != 0)
		write_name(writer, called ? "cfi" : "fl", writer->files, function->file);
	write_name(writer, called ? "cfn" : "fn", writer->functions, function->name);
}

static void write_costs(struct callgrind_writer *writer)
{
	const struct profile *profile = writer->profile;
	const char *file = "";

	for (size_t i = 0; i < writer->cost_count; i++) {
		const struct cost *cost = &writer->costs[i];
		const struct profile_frame *frame = &profile->frames[cost->frame];

		if (!i || cost->function != cost[-1].function) {
			fputc('\n', writer->out);
			write_function(writer, cost->function, NULL);
			file = profile->functions[cost->function].file;
		}
		if (frame->file[0] && strcmp(frame->file, file) != 0)
			write_name(writer, "fi", writer->files, file = frame->file);
		if (cost->callee != PROFILE_NONE) {
			write_function(writer, cost->callee, file);
			fprintf(writer->out, "calls=%" PRIu64 " 0 %u\n", cost->samples,
			        profile->functions[cost->callee].line);
		}
		fprintf(writer->out, "0x%" PRIx64 " %u", profile->locations[cost->location].offset,
		        frame->line);
		for (uint32_t column = 0; column < cost->column; column++)
			fputs(" 0", writer->out);
		fprintf(writer->out, " %" PRIu64 "\n", cost->value);
	}
}

static const char *unit_of(const struct callgrind_writer *writer, const struct profile_event *event)
{
	if (writer->view->value == VIEW_VALUE_SAMPLES)
		return "_samples";
	return event->unit == SELFPROF_UNIT_NANOSECONDS ? "_ns" : "";
}

static void write_heading(struct callgrind_writer *writer)
{
	const struct profile *profile = writer->profile;
	g_autoptr(GArray) trust = trust_lines(profile, writer->view->event);

	fprintf(writer->out,
	        "# callgrind format\nversion: 1\ncreator: selfprof " SELFPROF_VERSION "\ncmd: %s\n",
	        profile->title);
	for (guint i = 0; i < trust->len; i++)
		fprintf(writer->out, "desc: %s: %s\n", g_array_index(trust, struct trust_line, i).topic,
		        g_array_index(trust, struct trust_line, i).text);
	fputs("desc: Calls: the count of a call is the number of samples in it\npositions: instr line\nevents:",
	      writer->out);
	for (uint32_t i = 0; i < writer->event_count; i++) {
		const struct profile_event *event = &profile->events[writer->events[i]];
		g_autofree char *word =
			g_strcanon(g_strdup(event->name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');

		fprintf(writer->out, " %s%s%s", g_ascii_isalpha(word[0]) ? "" : "event", word,
		        unit_of(writer, event));
	}
	fputs("\nsummary:", writer->out);
	for (uint32_t i = 0; i < writer->event_count; i++)
		fprintf(writer->out, " %" PRIu64, writer->totals[i]);
	fputc('\n', writer->out);
}

bool callgrind_write(const struct view *view, FILE *out, GError **error)
{
	struct callgrind_writer writer = {.view = view,
	                                  .profile = view->profile,
	                                  .out = out,
	                                  .events = {view->event},
	                                  .event_count = 1};

	(void)error;
	for (uint32_t i = 0; i < view->profile->event_count && !view->event_chosen; i++)
		if (i != view->event)
			writer.events[writer.event_count++] = i;
	for (uint32_t i = 0; i < writer.event_count; i++)
		add_event(&writer, i);
	if (writer.costs)
		qsort(writer.costs, writer.cost_count, sizeof(*writer.costs), by_function);
	writer.objects = g_hash_table_new(g_str_hash, g_str_equal);
	writer.files = g_hash_table_new(g_str_hash, g_str_equal);
	writer.functions = g_hash_table_new(g_str_hash, g_str_equal);
	write_heading(&writer);
	write_costs(&writer);
	g_hash_table_unref(writer.objects);
	g_hash_table_unref(writer.files);
	g_hash_table_unref(writer.functions);
	g_free(writer.costs);
	return true;
}
