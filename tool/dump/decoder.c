/* Decodes records into a dump's tables. An id gets its index when it is first mentioned, so that a
 * definition may come later, and so that memory follows the size of the file, not of its numbers. */
#include "dump/decoder.h"
#include "base/containers.h"
#include "dump/fields.h"
#include <inttypes.h>
#include <string.h>

enum { HIGHEST_SYSCALL = 1023 };

/* What carries over from one record to the next. */
struct chunk_state {
	uint64_t time_ns;
	uint32_t thread;
};

static uint64_t take_time(struct fields *fields, struct chunk_state *state)
{
	uint64_t zigzag = take_number(fields);

	return state->time_ns += (zigzag >> 1) ^ -(zigzag & 1);
}

static const char *take_string(struct dump *dump, struct fields *fields, size_t *size)
{
	struct fields bytes = take_bytes(fields);

	if (size)
		*size = bytes.end - bytes.at;
	return g_string_chunk_insert_len(dump->strings, (const char *)bytes.at, bytes.end - bytes.at);
}

/* A new id gets the index `count`, and the caller adds the entry. */
static uint32_t index_of(struct decoder *decoder, GHashTable *ids, uint64_t id, size_t count, size_t limit,
                         const char *what)
{
	uint32_t index = id ? index_map_get(ids, id) : DUMP_NONE;

	if (!id || index != INDEX_MISSING)
		return index;
	if (count >= limit)
		decoder->exceeded = what;
	return index_map_put(ids, id, count);
}

static uint32_t frame_index(struct decoder *decoder, uint64_t id)
{
	struct dump *dump = decoder->dump;
	uint32_t index =
		index_of(decoder, decoder->frame_ids, id, dump->frame_count, DUMP_MAX_FRAMES, "frames");

	if (index == dump->frame_count)
		ARRAY_ADD(
			dump->frames, dump->frame_count,
			(struct dump_frame){.caller = DUMP_NONE, .module = DUMP_NONE, .function = DUMP_NONE});
	return index;
}

static uint32_t module_index(struct decoder *decoder, uint64_t id)
{
	struct dump *dump = decoder->dump;
	uint32_t index =
		index_of(decoder, decoder->module_ids, id, dump->module_count, DUMP_MAX_MODULES, "modules");

	if (index == dump->module_count)
		ARRAY_ADD(dump->modules, dump->module_count, (struct dump_module){0});
	return index;
}

static uint32_t function_index(struct decoder *decoder, uint64_t id)
{
	struct dump *dump = decoder->dump;
	uint32_t index = index_of(decoder, decoder->function_ids, id, dump->function_count,
	                          SELFPROF_DUMP_MAX_FUNCTIONS, "functions");

	if (index == dump->function_count)
		ARRAY_ADD(dump->functions, dump->function_count, (struct dump_function){0});
	return index;
}

static uint32_t labels_index(struct decoder *decoder, uint64_t id)
{
	struct dump *dump = decoder->dump;
	uint32_t index =
		index_of(decoder, decoder->label_ids, id, dump->labels_count, DUMP_MAX_LABELS, "label sets");

	if (index == dump->labels_count)
		ARRAY_ADD(dump->labels, dump->labels_count, (struct dump_labels){.pairs = ""});
	return index;
}

/* Id 0 is no thread's; it collects the samples of a chunk that names none. */
static uint32_t thread_index(struct decoder *decoder, uint32_t id)
{
	struct dump *dump = decoder->dump;
	uint32_t index = index_of(decoder, decoder->thread_ids, id + UINT64_C(1), dump->thread_count,
	                          DUMP_MAX_THREADS, "threads");

	if (index == dump->thread_count)
		ARRAY_ADD(dump->threads, dump->thread_count, (struct dump_thread){.name = "", .id = id});
	return index;
}

static uint32_t current_thread(struct decoder *decoder, struct chunk_state *state)
{
	if (state->thread == DUMP_NONE)
		state->thread = thread_index(decoder, 0);
	return state->thread;
}

static void decode_process(struct dump *dump, struct fields *fields)
{
	struct dump_process *process = &dump->process;

	process->program = take_string(dump, fields, NULL);
	process->executable = take_string(dump, fields, NULL);
	process->arguments = take_string(dump, fields, &process->arguments_size);
	process->host = take_string(dump, fields, NULL);
	process->directory = take_string(dump, fields, NULL);
	process->rank = (int64_t)take_below(fields, INT64_MAX) - 1;
	process->uid = take_number(fields);
	process->kernel = take_string(dump, fields, NULL);
	process->library_version = take_string(dump, fields, NULL);
	process->start_cost_ns = take_below(fields, INT64_MAX);
	process->children_before_ns = take_below(fields, INT64_MAX);
}

static void decode_event(struct decoder *decoder, struct fields *fields)
{
	struct dump *dump = decoder->dump;
	size_t index = take_below(fields, SELFPROF_DUMP_MAX_EVENTS);
	const char *name = take_string(dump, fields, NULL);
	uint64_t unit = take_number(fields), period = take_below(fields, INT64_MAX);
	uint64_t source = take_number(fields), clock = take_number(fields), flags = take_number(fields);

	if (fields->bad)
		return;
	if (source > SELFPROF_SOURCE_HEAP)
		dump_note_unknown(dump, "the event %s, from source %" PRIu64, name, source);
	else if (unit > SELFPROF_UNIT_BYTES)
		dump_note_unknown(dump, "the event %s, in unit %" PRIu64, name, unit);
	decoder->unknown_events[index] = source > SELFPROF_SOURCE_HEAP || unit > SELFPROF_UNIT_BYTES;
	dump->events[index] =
		decoder->unknown_events[index]
			? (struct dump_event){0}
			: (struct dump_event){name, unit, source, flags, period, MIN(clock, DUMP_NONE)};
}

static void decode_counter(struct dump *dump, struct fields *fields)
{
	struct dump_counter *counter = &dump->counters[take_below(fields, SELFPROF_DUMP_MAX_COUNTERS)];
	const char *name = take_string(dump, fields, NULL);
	uint64_t unit = take_number(fields), flags = take_number(fields);
	uint64_t interval_ns = take_below(fields, INT64_MAX);

	if (unit > SELFPROF_UNIT_BYTES)
		dump_note_unknown(dump, "the counter %s, in unit %" PRIu64, name, unit);
	else
		*counter = (struct dump_counter){name, unit, flags, interval_ns};
}

static void decode_function(struct decoder *decoder, struct fields *fields)
{
	uint32_t index = function_index(decoder, take_number(fields));
	struct dump_function function;

	function.name = take_string(decoder->dump, fields, NULL);
	function.file = take_string(decoder->dump, fields, NULL);
	function.line = take_below(fields, UINT32_MAX);
	if (index == DUMP_NONE)
		fields->bad = true;
	if (!fields->bad)
		decoder->dump->functions[index] = function;
}

static void decode_module(struct decoder *decoder, struct fields *fields)
{
	uint32_t index = module_index(decoder, take_number(fields));
	struct dump_module module;

	module.bias = take_number(fields);
	module.start = take_number(fields);
	module.end = take_number(fields);
	module.path = take_string(decoder->dump, fields, NULL);
	module.build_id = (const uint8_t *)take_string(decoder->dump, fields, &module.build_id_size);
	module.file_size = take_number(fields);
	module.mtime_ns = take_number(fields);
	module.role = take_number(fields);
	if (index == DUMP_NONE)
		fields->bad = true;
	if (!fields->bad)
		decoder->dump->modules[index] = module;
}

/* A caller's id is always the lower, so no stack can loop. */
static void decode_frame(struct decoder *decoder, struct fields *fields)
{
	uint64_t id = take_number(fields), distance = take_number(fields);
	uint64_t module = take_number(fields), offset = take_number(fields);
	uint64_t kind = take_number(fields), function = take_number(fields);
	struct dump_frame frame = {offset, DUMP_NONE, DUMP_NONE, DUMP_NONE, DEPTH_UNKNOWN, .kind = kind};
	uint32_t index;

	if (kind == SELFPROF_FRAME_NATIVE) {
		frame.module = module_index(decoder, module);
	} else if (kind <= SELFPROF_FRAME_PHASE) {
		frame.function = function_index(decoder, function);
	} else {
		dump_note_unknown(decoder->dump, "frames of kind %" PRIu64, kind);
		frame.kind = FRAME_KIND_UNKNOWN;
		decoder->unknown_frames = true;
	}
	if (!distance || distance > id)
		fields->bad = true;
	if (fields->bad)
		return;
	frame.caller = frame_index(decoder, id - distance);
	index = frame_index(decoder, id);
	decoder->dump->frames[index] = frame;
}

static void decode_thread(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump_thread *thread;
	const char *name;
	uint64_t time_ns;
	uint32_t tid;

	state->thread = thread_index(decoder, take_below(fields, UINT32_MAX));
	thread = &decoder->dump->threads[state->thread];
	tid = take_number(fields);
	time_ns = take_time(fields, state);
	if (time_ns < thread->named_ns)
		return;
	thread->tid = tid;
	thread->start_ns = subtract_or_zero(time_ns, take_number(fields));
	name = take_string(decoder->dump, fields, NULL);
	if (!*name)
		return;
	thread->name = name;
	thread->named_ns = time_ns;
}

static bool is_after_snapshot(const struct dump *dump, uint64_t time_ns)
{
	return dump->header.state == SELFPROF_DUMP_SNAPSHOT && time_ns > dump->header.last_ns;
}

static void decode_thread_exit(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	uint32_t index = current_thread(decoder, state);
	struct dump_thread *thread = &decoder->dump->threads[index];
	uint64_t time_ns = take_time(fields, state);

	if (is_after_snapshot(decoder->dump, time_ns))
		return;
	thread->exit_ns = time_ns;
	thread->cpu_ns = take_below(fields, INT64_MAX);
}

static struct dump_sample take_sample(struct decoder *decoder, struct fields *fields,
                                      struct chunk_state *state, struct dump_subject *subject)
{
	struct dump_sample sample = {.thread = current_thread(decoder, state)};
	uint64_t syscall;

	sample.time_ns = take_time(fields, state);
	sample.event = take_below(fields, SELFPROF_DUMP_MAX_EVENTS);
	sample.bits = take_number(fields);
	sample.frame = frame_index(decoder, take_number(fields));
	sample.weight = take_below(fields, INT64_MAX);
	sample.labels = labels_index(decoder, take_number(fields));
	syscall = take_number(fields);
	sample.syscall = syscall <= HIGHEST_SYSCALL + 1 ? syscall : 0;
	if (fields->at < fields->end && decoder->dump->header.version > 1) {
		subject->object = take_number(fields);
		subject->other_tid = take_below(fields, UINT32_MAX);
		subject->size = take_number(fields);
	}
	return sample;
}

static void decode_hold(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump *dump = decoder->dump;
	struct dump_subject subject = {0};
	struct dump_sample sample = take_sample(decoder, fields, state, &subject);
	struct dump_hold hold = {sample, subject.object, take_number(fields), subject.other_tid};

	if (!fields->bad && hold.lock && !is_after_snapshot(dump, sample.time_ns))
		ARRAY_ADD(dump->holds, dump->hold_count, hold);
	if (dump->hold_count > DUMP_MAX_SAMPLES)
		decoder->exceeded = "holds of locks";
}

static void decode_sample(struct decoder *decoder, struct fields *fields, struct chunk_state *state,
                          bool waiting)
{
	struct dump *dump = decoder->dump;
	struct dump_subject subject = {0};
	struct dump_sample sample = take_sample(decoder, fields, state, &subject);
	uint32_t index;

	if (fields->bad || is_after_snapshot(dump, sample.time_ns))
		return;

	if (!waiting) {
		dump_add_sample(dump, sample, subject);
		decoder->total_weight += sample.weight;
		if (dump->sample_count > DUMP_MAX_SAMPLES)
			decoder->exceeded = "samples";
		if (decoder->total_weight > INT64_MAX)
			decoder->exceeded = "total weight";
		return;
	}
	index = index_map_get(decoder->waiting, sample.thread);
	if (index == INDEX_MISSING)
		index_map_put(
			decoder->waiting, sample.thread,
			ARRAY_ADD(decoder->waits, decoder->wait_count, (struct open_wait){sample, subject}));
	else if (sample.time_ns >= decoder->waits[index].sample.time_ns)
		decoder->waits[index] = (struct open_wait){sample, subject};
}

static void decode_release(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump *dump = decoder->dump;
	struct dump_release release;

	release.time_ns = take_time(fields, state);
	release.event = take_below(fields, SELFPROF_DUMP_MAX_EVENTS);
	release.object = take_number(fields);
	if (!fields->bad && !is_after_snapshot(dump, release.time_ns))
		ARRAY_ADD(dump->releases, dump->release_count, release);
	if (dump->release_count > DUMP_MAX_SAMPLES)
		decoder->exceeded = "releases";
}

static void decode_resident(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump *dump = decoder->dump;
	struct dump_resident resident = {.time_ns = take_time(fields, state)};

	resident.now = take_below(fields, INT64_MAX);
	resident.peak = take_below(fields, INT64_MAX);
	resident.files = take_below(fields, INT64_MAX);
	resident.profilers = take_below(fields, INT64_MAX);
	if (!fields->bad && !is_after_snapshot(dump, resident.time_ns))
		ARRAY_ADD(dump->residents, dump->resident_count, resident);
	if (dump->resident_count > DUMP_MAX_READINGS)
		decoder->exceeded = "readings of the resident size";
}

static void decode_labels(struct decoder *decoder, struct fields *fields)
{
	uint32_t index = labels_index(decoder, take_number(fields));
	struct dump_labels labels;

	labels.pairs = take_string(decoder->dump, fields, &labels.size);
	if (index == DUMP_NONE)
		fields->bad = true;
	else
		decoder->dump->labels[index] = labels;
}

static void decode_mark(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump *dump = decoder->dump;
	struct dump_mark mark = {.thread = state->thread};

	mark.time_ns = take_time(fields, state);
	mark.name = take_string(dump, fields, NULL);
	if (!is_after_snapshot(dump, mark.time_ns))
		ARRAY_ADD(dump->marks, dump->mark_count, mark);
	if (dump->mark_count > DUMP_MAX_MARKS)
		decoder->exceeded = "marks";
}

static void decode_title(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump *dump = decoder->dump;
	struct dump_mark title = {.time_ns = take_time(fields, state), .thread = DUMP_NONE};

	title.name = take_string(dump, fields, NULL);
	if (!fields->bad && *title.name && !is_after_snapshot(dump, title.time_ns))
		ARRAY_ADD(dump->titles, dump->title_count, title);
	if (dump->title_count > DUMP_MAX_MARKS)
		decoder->exceeded = "titles";
}

static void decode_reading(struct decoder *decoder, struct fields *fields, struct chunk_state *state)
{
	struct dump *dump = decoder->dump;
	struct dump_reading reading;

	reading.time_ns = take_time(fields, state);
	reading.counter = take_below(fields, SELFPROF_DUMP_MAX_COUNTERS);
	reading.count = take_below(fields, INT64_MAX);
	reading.enabled_ns = take_below(fields, INT64_MAX);
	reading.running_ns = take_below(fields, INT64_MAX);
	if (!fields->bad && !is_after_snapshot(dump, reading.time_ns))
		ARRAY_ADD(dump->readings, dump->reading_count, reading);
	if (dump->reading_count > DUMP_MAX_READINGS)
		decoder->exceeded = "counter readings";
}

/* The times that follow are differences from this record's, if it has one. */
static void skip_record(struct decoder *decoder, unsigned type, struct fields *fields,
                        struct chunk_state *state)
{
	if (type >= SELFPROF_RECORD_TIMED && decoder->dump->header.version > 1)
		take_time(fields, state);
	if (!decoder->unknown_types[type])
		dump_note_unknown(decoder->dump, "records of type %u", type);
	decoder->unknown_types[type] = true;
}

static void decode_record(struct decoder *decoder, unsigned type, struct fields *fields,
                          struct chunk_state *state)
{
	struct dump *dump = decoder->dump;

	switch (type) {
	case SELFPROF_RECORD_PROCESS:
		decode_process(dump, fields);
		break;
	case SELFPROF_RECORD_EVENT:
		decode_event(decoder, fields);
		break;
	case SELFPROF_RECORD_MODULE:
		decode_module(decoder, fields);
		break;
	case SELFPROF_RECORD_FRAME:
		decode_frame(decoder, fields);
		break;
	case SELFPROF_RECORD_THREAD:
		decode_thread(decoder, fields, state);
		break;
	case SELFPROF_RECORD_THREAD_SWITCH:
		state->thread = thread_index(decoder, take_below(fields, UINT32_MAX));
		break;
	case SELFPROF_RECORD_THREAD_EXIT:
		decode_thread_exit(decoder, fields, state);
		break;
	case SELFPROF_RECORD_SAMPLE:
	case SELFPROF_RECORD_WAITING:
		decode_sample(decoder, fields, state, type == SELFPROF_RECORD_WAITING);
		break;
	case SELFPROF_RECORD_LABELS:
		decode_labels(decoder, fields);
		break;
	case SELFPROF_RECORD_MARK:
		decode_mark(decoder, fields, state);
		break;
	case SELFPROF_RECORD_COUNTER:
		decode_counter(dump, fields);
		break;
	case SELFPROF_RECORD_READING:
		decode_reading(decoder, fields, state);
		break;
	case SELFPROF_RECORD_NOTE:
		if (dump->note_count < DUMP_MAX_NOTES)
			ARRAY_ADD(dump->notes, dump->note_count, take_string(dump, fields, NULL));
		break;
	case SELFPROF_RECORD_UNREACHED:
		if (dump->unreached_count < DUMP_MAX_NOTES)
			ARRAY_ADD(dump->unreached, dump->unreached_count, take_string(dump, fields, NULL));
		break;
	case SELFPROF_RECORD_FUNCTION:
		decode_function(decoder, fields);
		break;
	case SELFPROF_RECORD_TITLE:
		decode_title(decoder, fields, state);
		break;
	case SELFPROF_RECORD_RELEASE:
		decode_release(decoder, fields, state);
		break;
	case SELFPROF_RECORD_RESIDENT:
		decode_resident(decoder, fields, state);
		break;
	case SELFPROF_RECORD_HOLD:
		decode_hold(decoder, fields, state);
		break;
	default:
		skip_record(decoder, type, fields, state);
		break;
	}
}

void decoder_add_chunk(struct decoder *decoder, const uint8_t *records, size_t size, bool cut)
{
	struct chunk_state state = {decoder->dump->header.start_ns, DUMP_NONE};
	struct fields chunk = {records, records + size, false};

	while (chunk.at < chunk.end && !decoder->exceeded) {
		unsigned type = *chunk.at++;
		bool has_length = chunk.at < chunk.end;
		struct fields fields = take_bytes(&chunk);

		if (chunk.bad || !has_length) {
			decoder->bad_chunks += !cut;
			return;
		}
		if (type > SELFPROF_RECORD_NOTE && decoder->dump->header.version == 1)
			skip_record(decoder, type, &fields, &state);
		else
			decode_record(decoder, type, &fields, &state);
		if (fields.bad) {
			decoder->bad_chunks++;
			return;
		}
	}
}

void decoder_init(struct decoder *decoder, struct dump *dump)
{
	*decoder = (struct decoder){
		.dump = dump,
		.frame_ids = index_map_new(),
		.function_ids = index_map_new(),
		.module_ids = index_map_new(),
		.thread_ids = index_map_new(),
		.label_ids = index_map_new(),
		.waiting = index_map_new(),
	};
	dump->process = (struct dump_process){"", "", "", "", "", "", "", .rank = -1};
}

void decoder_clear(struct decoder *decoder)
{
	g_hash_table_unref(decoder->frame_ids);
	g_hash_table_unref(decoder->function_ids);
	g_hash_table_unref(decoder->module_ids);
	g_hash_table_unref(decoder->thread_ids);
	g_hash_table_unref(decoder->label_ids);
	g_hash_table_unref(decoder->waiting);
	g_free(decoder->waits);
}
