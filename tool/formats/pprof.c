/* The pprof export: a gzipped perftools.profiles.Profile, already symbolized. Ids are indexes plus one. */
#include "base/cli.h"
#include "base/containers.h"
#include "formats/formats.h"
#include "formats/protobuf.h"
#include "profile/heap_levels.h"
#include "profile/trust.h"
#include <math.h>
#include <string.h>
#include <zlib.h>

/* Field numbers. */
enum {
	TOP_SAMPLE_TYPE = 1,
	TOP_SAMPLE,
	TOP_MAPPING,
	TOP_LOCATION,
	TOP_FUNCTION,
	TOP_STRING,
	TOP_TIME = 9,
	TOP_DURATION,
	TOP_PERIOD_TYPE,
	TOP_PERIOD,
	TOP_COMMENT,
	TOP_DEFAULT_SAMPLE_TYPE,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINE_FRAMES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FN_ID = 1, FN_NAME, FN_SYSTEM_NAME, FN_FILE, FN_START_LINE };

#define FLUSH_BYTES 65536
#define GZIP_WINDOW (MAX_WBITS + 16)

/* Samples that pprof cannot tell apart. */
struct pprof_group {
	struct group_key {
		uint32_t stack, thread, label_set;
		uint16_t activity, event;
	} key;
	struct amount amount;
	struct heap_amount allocated, in_use;
};

struct pprof_writer {
	const struct view *view;
	const struct profile *profile;
	FILE *out;
	z_stream zip;
	GString *top, *message, *inner; /* by depth of nesting */
	GHashTable *strings, *functions;
	uint32_t events[PROFILE_MAX_EVENTS], event_count; /* the view's own first; none is the heap's */
	const struct measure
		*in_use; /* what the last of the heap's four columns count; NULL for none of them */
	bool *location_used, *module_has_lines;
};

static void flush(struct pprof_writer *writer, int mode)
{
	unsigned char packed[FLUSH_BYTES];

	writer->zip.next_in = (Bytef *)writer->top->str;
	writer->zip.avail_in = writer->top->len;
	do {
		writer->zip.next_out = packed;
		writer->zip.avail_out = sizeof(packed);
		deflate(&writer->zip, mode);
		fwrite(packed, 1, sizeof(packed) - writer->zip.avail_out, writer->out);
	} while (!writer->zip.avail_out);
	g_string_truncate(writer->top, 0);
}

static void end_message(struct pprof_writer *writer, unsigned field)
{
	protobuf_nest(writer->top, field, writer->message);
	if (writer->top->len >= FLUSH_BYTES)
		flush(writer, Z_NO_FLUSH);
}

/* Fields may come in any order, so a string is written where it is first used. */
static uint32_t string_index(struct pprof_writer *writer, const char *text)
{
	uint32_t index = index_find(writer->strings, text);

	if (index != INDEX_MISSING)
		return index;
	protobuf_bytes(writer->top, TOP_STRING, text, strlen(text));
	return index_store(writer->strings, g_strdup(text), g_hash_table_size(writer->strings));
}

static void put_string(struct pprof_writer *writer, GString *out, unsigned field, const char *text)
{
	protobuf_number(out, field, string_index(writer, text));
}

/* Profile stores know CPU time as "cpu". No two columns may share a name. */
static const char *column_name(const struct pprof_writer *writer, uint32_t column)
{
	const struct profile_event *event = &writer->profile->events[writer->events[column]];

	for (uint32_t i = 0; i < column; i++)
		if (event_is_clock(&writer->profile->events[writer->events[i]]))
			return event->name;
	return event_is_clock(event) ? "cpu" : event->name;
}

static void write_type(struct pprof_writer *writer, unsigned field, const char *name,
                       enum selfprof_dump_unit unit)
{
	put_string(writer, writer->message, TYPE_NAME, name);
	put_string(writer, writer->message, TYPE_UNIT, unit_words(unit)->keyword);
	end_message(writer, field);
}

static void write_heading(struct pprof_writer *writer)
{
	static const char *const heap_columns[] = {"alloc_objects", "alloc_space", "inuse_objects",
	                                           "inuse_space"};
	const struct profile *profile = writer->profile;
	const struct profile_event *event = &profile->events[writer->view->event];
	g_autoptr(GArray) trust = trust_lines(profile, writer->view->event);
	bool of_heap = event->measure->of_heap, by_samples = writer->view->value == VIEW_VALUE_SAMPLES;

	string_index(writer, "");
	if (!of_heap)
		write_type(writer, TOP_SAMPLE_TYPE, "samples", SELFPROF_UNIT_COUNT);
	for (uint32_t i = 0; i < writer->event_count; i++)
		write_type(writer, TOP_SAMPLE_TYPE, column_name(writer, i),
		           profile->events[writer->events[i]].unit);
	for (size_t i = 0; writer->in_use && i < G_N_ELEMENTS(heap_columns); i++)
		write_type(writer, TOP_SAMPLE_TYPE, heap_columns[i],
		           i % 2 ? SELFPROF_UNIT_BYTES : SELFPROF_UNIT_COUNT);
	put_string(writer, writer->top, TOP_DEFAULT_SAMPLE_TYPE,
	           of_heap      ? heap_columns[2 * event->measure->derived + !by_samples]
	           : by_samples ? "samples"
	                        : column_name(writer, 0));
	write_type(writer, TOP_PERIOD_TYPE, of_heap ? "space" : column_name(writer, 0), event->unit);
	protobuf_number(writer->top, TOP_PERIOD, event->period);
	protobuf_number(writer->top, TOP_TIME, profile->start_realtime_ns + profile->from_ns);
	protobuf_number(writer->top, TOP_DURATION, subtract_or_zero(profile->until_ns, profile->from_ns));
	for (guint i = 0; i < trust->len; i++) {
		const struct trust_line *line = &g_array_index(trust, struct trust_line, i);
		g_autofree char *comment = g_strconcat(line->topic, ": ", line->text, NULL);

		put_string(writer, writer->top, TOP_COMMENT, comment);
	}
}

static void put_label(struct pprof_writer *writer, const char *key, const char *value)
{
	put_string(writer, writer->inner, LABEL_KEY, key);
	put_string(writer, writer->inner, LABEL_TEXT, value);
	protobuf_nest(writer->message, SAMPLE_LABEL, writer->inner);
}

/* The program's own label of the same key comes first. */
static void put_own_label(struct pprof_writer *writer, const struct label_set *set, const char *key,
                          const char *value)
{
	for (uint32_t i = 0; i < set->count; i++)
		if (strcmp(writer->profile->labels[set->first + i].key, key) == 0)
			return;
	if (value[0])
		put_label(writer, key, value);
}

/* Numbers are text too: pprof drops a numeric label that is 0, and sums the others into ranges. */
static void put_labels(struct pprof_writer *writer, const struct group_key *key)
{
	const struct profile *profile = writer->profile;
	const struct label_set none = {0}, *set = key->label_set == PROFILE_NONE
	                                                  ? &none
	                                                  : &profile->label_sets[key->label_set];
	const struct profile_thread *thread = &profile->threads[key->thread];
	const struct profile_process *process = &profile->processes[thread->process];
	const struct activity *activity = &profile->activities[key->activity];
	char number[24];

	for (uint32_t i = 0; i < set->count; i++)
		put_label(writer, profile->labels[set->first + i].key, profile->labels[set->first + i].value);
	put_own_label(writer, set, "process", process->program);
	put_own_label(writer, set, "thread", thread->name);
	put_own_label(writer, set, "state", state_name(activity->state));
	put_own_label(writer, set, "syscall", activity->syscall);
	g_snprintf(number, sizeof(number), "%u", process->pid);
	put_own_label(writer, set, "pid", number);
	g_snprintf(number, sizeof(number), "%u", thread->tid);
	put_own_label(writer, set, "tid", number);
	g_snprintf(number, sizeof(number), "%" G_GINT64_FORMAT, process->rank);
	put_own_label(writer, set, "rank", process->rank < 0 ? "" : number);
}

static void write_group(struct pprof_writer *writer, const struct pprof_group *group)
{
	const struct profile *profile = writer->profile;
	const struct profile_sample sample = {.event = group->key.event};

	for (uint32_t at = group->key.stack; at != PROFILE_NONE; at = profile->stacks[at].caller) {
		writer->location_used[profile->stacks[at].location] = true;
		protobuf_varint(writer->inner, profile->stacks[at].location + 1);
	}
	protobuf_nest(writer->message, SAMPLE_LOCATIONS, writer->inner);
	if (writer->event_count)
		protobuf_varint(writer->inner, view_includes(profile, writer->events[0], &sample)
		                                       ? group->amount.samples
		                                       : 0);
	for (uint32_t i = 0; i < writer->event_count; i++)
		protobuf_varint(writer->inner, view_includes(profile, writer->events[i], &sample)
		                                       ? group->amount.weight
		                                       : 0);
	for (int i = 0; writer->in_use && i < 2; i++) {
		protobuf_varint(writer->inner, llround((i ? group->in_use : group->allocated).calls));
		protobuf_varint(writer->inner, (i ? group->in_use : group->allocated).bytes);
	}
	protobuf_nest(writer->message, SAMPLE_VALUES, writer->inner);
	put_labels(writer, &group->key);
	end_message(writer, TOP_SAMPLE);
}

static guint key_hash(const void *key)
{
	return selfprof_dump_checksum(SELFPROF_CHECKSUM_START, key, sizeof(struct group_key));
}

static gboolean key_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct group_key)) == 0;
}

static struct pprof_group *group_of(GHashTable *known, GPtrArray *groups, const struct profile_sample *sample)
{
	struct pprof_group fresh = {
		.key = {sample->stack, sample->thread, sample->label_set, sample->activity, sample->event}};
	struct pprof_group *group = g_hash_table_lookup(known, &fresh);

	if (!group) {
		group = g_new(struct pprof_group, 1);
		*group = fresh;
		g_hash_table_add(known, group);
		g_ptr_array_add(groups, group);
	}
	return group;
}

static void write_samples(struct pprof_writer *writer)
{
	const struct profile *profile = writer->profile;
	g_autoptr(GHashTable) known = g_hash_table_new(key_hash, key_equal);
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; writer->event_count && i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];

		if (!profile->events[sample->event].measure->of_heap &&
		    (!writer->view->event_chosen || view_includes(profile, writer->view->event, sample)))
			amount_add(&group_of(known, groups, sample)->amount,
			           (struct amount){1, sample->weight});
	}
	for (size_t i = 0; writer->in_use && i < profile->heap.block_count; i++) {
		const struct profile_block *block = &profile->heap.blocks[i];

		if (heap_counts(profile, block, &heap_allocated))
			heap_amount_add(&group_of(known, groups, &block->sample)->allocated, block);
		if (heap_counts(profile, block, writer->in_use))
			heap_amount_add(&group_of(known, groups, &block->sample)->in_use, block);
	}
	for (guint i = 0; i < groups->len; i++)
		write_group(writer, groups->pdata[i]);
}

/* pprof takes a line's file from its function, so a function with code in two files is two. */
static uint32_t function_id(struct pprof_writer *writer, const struct profile_frame *frame)
{
	const struct function *function = &writer->profile->functions[frame->function];
	uint32_t file = string_index(writer, frame->file[0] ? frame->file : function->file);
	uint32_t id = index_map_get(writer->functions, index_pair(frame->function, file));

	if (id != INDEX_MISSING)
		return id;
	id = index_map_put(writer->functions, index_pair(frame->function, file),
	                   g_hash_table_size(writer->functions) + 1);
	protobuf_number(writer->inner, FN_ID, id);
	put_string(writer, writer->inner, FN_NAME, function->name);
	/* Where the two names are equal, pprof deletes whatever is in brackets. */
	if (strcmp(function->name, function->linkage) != 0 || !strpbrk(function->name, "(<"))
		put_string(writer, writer->inner, FN_SYSTEM_NAME, function->linkage);
	protobuf_number(writer->inner, FN_FILE, file);
	protobuf_number(writer->inner, FN_START_LINE,
	                file == string_index(writer, function->file) ? function->line : 0);
	protobuf_nest(writer->top, TOP_FUNCTION, writer->inner);
	return id;
}

static void write_location(struct pprof_writer *writer, uint32_t index)
{
	const struct profile *profile = writer->profile;
	const struct location *location = &profile->locations[index];

	protobuf_number(writer->message, LOCATION_ID, index + 1);
	if (location->module != PROFILE_NONE) {
		const struct profile_module *module = &profile->modules[location->module];

		protobuf_number(writer->message, LOCATION_MAPPING, location->module + 1);
		protobuf_number(writer->message, LOCATION_ADDRESS, module->bias + location->offset);
	}
	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct profile_frame *frame = &profile->frames[location->first_frame + i];
		uint32_t function = function_id(writer, frame);

		protobuf_number(writer->inner, LINE_FUNCTION, function);
		protobuf_number(writer->inner, LINE_NUMBER, frame->line);
		protobuf_nest(writer->message, LOCATION_LINE, writer->inner);
		if (frame->line && location->module != PROFILE_NONE)
			writer->module_has_lines[location->module] = true;
	}
	end_message(writer, TOP_LOCATION);
}

static void write_mapping(struct pprof_writer *writer, uint32_t index)
{
	const struct profile_module *module = &writer->profile->modules[index];

	protobuf_number(writer->message, MAPPING_ID, index + 1);
	protobuf_number(writer->message, MAPPING_START, module->start);
	protobuf_number(writer->message, MAPPING_LIMIT, module->raw_path ? module->end : UINT64_MAX);
	put_string(writer, writer->message, MAPPING_FILE, module->raw_path ? module->path : module->name);
	put_string(writer, writer->message, MAPPING_BUILD_ID, module->build_id);
	/* Always, or pprof would name stripped code after whatever symbol is nearest. */
	protobuf_number(writer->message, MAPPING_HAS_FUNCTIONS, true);
	protobuf_number(writer->message, MAPPING_HAS_FILES, writer->module_has_lines[index]);
	protobuf_number(writer->message, MAPPING_HAS_LINES, writer->module_has_lines[index]);
	protobuf_number(writer->message, MAPPING_HAS_INLINE_FRAMES, writer->module_has_lines[index]);
	end_message(writer, TOP_MAPPING);
}

/* pprof takes the first mapping for the program. */
static uint32_t main_module(const struct profile *profile)
{
	for (uint32_t p = 0; p < profile->process_count; p++)
		for (uint32_t m = 0; m < profile->module_count; m++)
			if (strcmp(profile->modules[m].path, profile->processes[p].executable) == 0)
				return m;
	return 0;
}

bool pprof_write(const struct view *view, FILE *out, GError **error)
{
	const struct profile *profile = view->profile;
	const struct measure *measure = profile->events[view->event].measure;
	struct pprof_writer writer = {.view = view,
	                              .profile = profile,
	                              .out = out,
	                              .events = {view->event},
	                              .event_count = !measure->of_heap};
	uint32_t first = main_module(profile);

	if (deflateInit2(&writer.zip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return cli_set_error(error, "there is no memory to compress the profile");
	for (uint32_t i = 0; i < profile->event_count && !view->event_chosen && !measure->of_heap; i++)
		if (i != view->event && !profile->events[i].measure->of_heap)
			writer.events[writer.event_count++] = i;
	if (measure->of_heap || (profile->heap.event != PROFILE_NONE && !view->event_chosen))
		writer.in_use = measure == &heap_at_peak ? measure : &heap_live;
	writer.top = g_string_new(NULL);
	writer.message = g_string_new(NULL);
	writer.inner = g_string_new(NULL);
	writer.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	writer.functions = index_map_new();
	writer.location_used = g_new0(bool, profile->location_count);
	writer.module_has_lines = g_new0(bool, profile->module_count);

	write_heading(&writer);
	write_samples(&writer);
	for (uint32_t i = 0; i < profile->location_count; i++)
		if (writer.location_used[i])
			write_location(&writer, i);
	for (uint32_t i = 0; i < profile->module_count; i++)
		write_mapping(&writer, (first + i) % profile->module_count);
	flush(&writer, Z_FINISH);

	deflateEnd(&writer.zip);
	g_string_free(writer.top, TRUE);
	g_string_free(writer.message, TRUE);
	g_string_free(writer.inner, TRUE);
	g_hash_table_unref(writer.strings);
	g_hash_table_unref(writer.functions);
	g_free(writer.location_used);
	g_free(writer.module_has_lines);
	return true;
}
