/* Decodes records into a dump's tables. An id gets its index when it is first mentioned, so that a
 * definition may come later, and so that memory follows the size of the file, not of its numbers. */
#include "base/containers.h"
#include "dump/decoder.h"
#include <string.h>

enum { HIGHEST_SYSCALL = 1023 };

struct fields {
	const uint8_t *at, *end;
	bool bad;
};

/* What carries over from one record to the next. */
struct chunk_state {
	uint64_t time_ns;
	uint32_t thread;
};

static uint64_t take_number(struct fields *fields)
{
	uint64_t value = 0;

	if (fields->at == fields->end)
		return 0;
	for (unsigned shift = 0; shift < 64 && fields->at < fields->end; shift += 7) {
		uint8_t byte = *fields->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	fields->bad = true;
	return 0;
}

static uint64_t take_below(struct fields *fields, uint64_t limit)
{
	uint64_t value = take_number(fields);

	fields->bad |= value >= limit;
	return value < limit ? value : 0;
}

static uint64_t take_time(struct fields *fields, struct chunk_state *state)
{
	uint64_t zigzag = take_number(fields);

	return state->time_ns += (zigzag >> 1) ^ -(zigzag & 1);
}

static struct fields take_bytes(struct fields *fields)
{
	uint64_t size = take_number(fields);
	const uint8_t *start = fields->at;

	if (size > (size_t)(fields->end - start))
		fields->bad = true;
	else
		fields->at += size;
	return (struct fields){start, fields->at, false};
}

static const char *take_string(struct dump *dump, struct fields *fields, size_t *size)
{
	struct fields bytes = take_bytes(fields);

	if (size)
		*size = bytes.end - bytes.at;
	return g_string_chunk_insert_len(dump->strings, (const char *)bytes.at, bytes.end - bytes.at);
}

static enum selfprof_dump_unit take_unit(struct fields *fields)
{
	return take_number(fields) == SELFPROF_UNIT_NANOSECONDS ? SELFPROF_UNIT_NANOSECONDS
	                                                        : SELFPROF_UNIT_COUNT;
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
		ARRAY_ADD(dump->frames, dump->frame_count,
		          (struct dump_frame){.caller = DUMP_NONE, .module = DUMP_NONE});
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
}

static void decode_event(struct dump *dump, struct fields *fields)
{
	struct dump_event *event = &dump->events[take_below(fields, SELFPROF_DUMP_MAX_EVENTS)];

	event->name = take_string(dump, fields, NULL);
	event->unit = take_unit(fields);
	event->period = take_below(fields, INT64_MAX);
	event->source = take_below(fields, SELFPROF_SOURCE_WALL + 1);
	event->clock = event->source == SELFPROF_SOURCE_WALL ? take_number(fields) : DUMP_NONE;
}

static void decode_counter(struct dump *dump, struct fields *fields)
{
	struct dump_counter *counter = &dump->counters[take_below(fields, SELFPROF_DUMP_MAX_COUNTERS)];

	counter->name = take_string(dump, fields, NULL);
	counter->unit = take_unit(fields);
	counter->flags = take_number(fields);
	counter->interval_ns = take_below(fields, INT64_MAX);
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
	if (index == DUMP_NONE)
		fields->bad = true;
	if (!fields->bad)
		decoder->dump->modules[index] = module;
}

/* A caller's id is always the lower, so no stack can loop. */
static void decode_frame(struct decoder *decoder, struct fields *fields)
{
	uint64_t id = take_number(fields), distance = take_number(fields);
	struct dump_frame frame = {.depth = DEPTH_UNKNOWN};
	uint32_t index;

	frame.module = module_index(decoder, take_number(fields));
	frame.offset = take_number(fields);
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
	uint64_t time_ns;
	uint32_t tid;

	state->thread = thread_index(decoder, take_below(fields, UINT32_MAX));
	thread = &decoder->dump->threads[state->thread];
	tid = take_number(fields);
	time_ns = take_time(fields, state);
	if (time_ns < thread->named_ns)
		return;
	thread->tid = tid;
	thread->named_ns = time_ns;
	thread->start_ns = subtract_or_zero(time_ns, take_number(fields));
	thread->name = take_string(decoder->dump, fields, NULL);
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

static void decode_sample(struct decoder *decoder, struct fields *fields, struct chunk_state *state,
                          bool waiting)
{
	struct dump *dump = decoder->dump;
	struct dump_sample sample = {.thread = current_thread(decoder, state)};
	uint64_t syscall;
	uint32_t index;

	sample.time_ns = take_time(fields, state);
	sample.event = take_below(fields, SELFPROF_DUMP_MAX_EVENTS);
	sample.bits = take_number(fields);
	sample.frame = frame_index(decoder, take_number(fields));
	sample.weight = take_below(fields, INT64_MAX);
	sample.labels = labels_index(decoder, take_number(fields));
	syscall = take_number(fields);
	sample.syscall = syscall <= HIGHEST_SYSCALL + 1 ? syscall : 0;
	if (fields->bad || is_after_snapshot(dump, sample.time_ns))
		return;

	if (!waiting) {
		ARRAY_ADD(dump->samples, dump->sample_count, sample);
		decoder->total_weight += sample.weight;
		if (dump->sample_count > DUMP_MAX_SAMPLES)
			decoder->exceeded = "samples";
		if (decoder->total_weight > INT64_MAX)
			decoder->exceeded = "total weight";
		return;
	}
	index = index_map_get(decoder->waiting, sample.thread);
	if (index == INDEX_MISSING)
		index_map_put(decoder->waiting, sample.thread,
		              ARRAY_ADD(decoder->waits, decoder->wait_count, sample));
	else if (sample.time_ns >= decoder->waits[index].time_ns)
		decoder->waits[index] = sample;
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

static void decode_record(struct decoder *decoder, unsigned type, struct fields *fields,
                          struct chunk_state *state)
{
	struct dump *dump = decoder->dump;

	switch (type) {
	case SELFPROF_RECORD_PROCESS:
		decode_process(dump, fields);
		break;
	case SELFPROF_RECORD_EVENT:
		decode_event(dump, fields);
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
	default:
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
	g_hash_table_unref(decoder->module_ids);
	g_hash_table_unref(decoder->thread_ids);
	g_hash_table_unref(decoder->label_ids);
	g_hash_table_unref(decoder->waiting);
	g_free(decoder->waits);
}
