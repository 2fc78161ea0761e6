/* Once all records are in: ends the waits that were open, and drops what refers to something absent. */
#include "base/containers.h"
#include "dump/decoder.h"

enum { MOST_UNKNOWNS = 16 };

void dump_note_unknown(struct dump *dump, const char *format, ...)
{
	g_autofree char *phrase = NULL;
	va_list arguments;

	if (dump->unknowns->len == MOST_UNKNOWNS)
		return;
	va_start(arguments, format);
	phrase = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!g_ptr_array_find_with_equal_func(dump->unknowns, phrase, g_str_equal, NULL))
		g_ptr_array_add(dump->unknowns, g_steal_pointer(&phrase));
}

void dump_add_sample(struct dump *dump, struct dump_sample sample, struct dump_subject subject)
{
	subject.sample = ARRAY_ADD(dump->samples, dump->sample_count, sample);
	if (subject.object || subject.other_tid || subject.size)
		ARRAY_ADD(dump->subjects, dump->subject_count, subject);
}

static void resolve_header(struct dump *dump)
{
	if (dump->header.state > SELFPROF_DUMP_DETACHED)
		dump_note_unknown(dump, "how the process ended (state %u)", dump->header.state);
	if (dump->header.stop > SELFPROF_STOP_NO_NEXT_DUMP)
		dump_note_unknown(dump, "why recording stopped (reason %u)", dump->header.stop);
}

static void resolve_events(struct dump *dump)
{
	for (size_t i = 0; i < SELFPROF_DUMP_MAX_EVENTS; i++) {
		struct dump_event *event = &dump->events[i];

		if (event->clock >= SELFPROF_DUMP_MAX_EVENTS || !dump->events[event->clock].name ||
		    event->source != SELFPROF_SOURCE_WALL ||
		    dump->events[event->clock].source == SELFPROF_SOURCE_WALL)
			event->clock = DUMP_NONE;
	}
}

/* The innermost frame of a known kind, from this one outward. Shortens the chain that it follows. */
static uint32_t known_frame(struct dump_frame *frames, uint32_t frame)
{
	uint32_t known = frame;

	while (known != DUMP_NONE && frames[known].kind == FRAME_KIND_UNKNOWN)
		known = frames[known].caller;
	while (frame != known) {
		uint32_t caller = frames[frame].caller;

		frames[frame].caller = known;
		frame = caller;
	}
	return known;
}

static void bypass_unknown_frames(struct dump *dump)
{
	for (size_t i = 0; i < dump->frame_count; i++)
		dump->frames[i].caller = known_frame(dump->frames, dump->frames[i].caller);
	for (size_t i = 0; i < dump->sample_count; i++)
		dump->samples[i].frame = known_frame(dump->frames, dump->samples[i].frame);
	for (size_t i = 0; i < dump->hold_count; i++)
		dump->holds[i].sample.frame = known_frame(dump->frames, dump->holds[i].sample.frame);
}

static bool lacks_definition(const struct dump *dump, const struct dump_frame *frame)
{
	if (frame->kind == SELFPROF_FRAME_NATIVE)
		return frame->module != DUMP_NONE && !dump->modules[frame->module].path;
	return frame->function != DUMP_NONE && !dump->functions[frame->function].name;
}

static void resolve_depths(struct decoder *decoder)
{
	struct dump *dump = decoder->dump;
	struct dump_frame *frames = dump->frames;
	g_autofree uint32_t *path = NULL;

	for (size_t i = 0; i < dump->frame_count; i++)
		if (lacks_definition(dump, &frames[i]))
			frames[i].depth = 0;
	for (size_t i = 0; i < dump->module_count; i++)
		if (!dump->modules[i].path)
			dump->modules[i].path = "";
	for (size_t i = 0; i < dump->function_count; i++)
		if (!dump->functions[i].name)
			dump->functions[i] = (struct dump_function){"", "", 0};

	path = g_new(uint32_t, SELFPROF_DUMP_MAX_DEPTH + 1);
	for (size_t i = 0; i < dump->frame_count; i++) {
		uint32_t at = i, length = 0, depth;

		while (at != DUMP_NONE && frames[at].depth == DEPTH_UNKNOWN &&
		       length <= SELFPROF_DUMP_MAX_DEPTH) {
			path[length++] = at;
			at = frames[at].caller;
		}
		depth = at == DUMP_NONE ? 0 : frames[at].depth;
		if ((uint64_t)depth + length > SELFPROF_DUMP_MAX_DEPTH) {
			decoder->exceeded = "stack depth";
			return;
		}
		while (length--)
			frames[path[length]].depth = depth || at == DUMP_NONE ? ++depth : 0;
	}
}

static int by_start(const void *left, const void *right)
{
	return COMPARE((*(struct dump_module *const *)left)->start,
	               (*(struct dump_module *const *)right)->start);
}

/* A second mapping of a loaded file is known only by its path, and takes that module's build id. */
static GPtrArray *list_mapped_modules(struct dump *dump)
{
	g_autoptr(GHashTable) loaded = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *mapped = g_ptr_array_new();

	for (size_t i = 0; i < dump->module_count; i++) {
		if (dump->modules[i].role == SELFPROF_MODULE_MAPPED)
			g_ptr_array_add(mapped, &dump->modules[i]);
		else if (dump->modules[i].path) /* not one that a frame names and no record defines */
			g_hash_table_insert(loaded, (void *)dump->modules[i].path, &dump->modules[i]);
	}
	for (guint i = 0; i < mapped->len; i++) {
		struct dump_module *module = mapped->pdata[i],
				   *same = g_hash_table_lookup(loaded, module->path);

		if (same)
			*module = (struct dump_module){same->path,      same->build_id, same->build_id_size,
			                               module->bias,    module->start,  module->end,
			                               same->file_size, same->mtime_ns, module->role};
	}
	g_ptr_array_sort(mapped, by_start);
	return mapped;
}

static void resolve_mapped_code(struct dump *dump)
{
	g_autoptr(GPtrArray) mapped = list_mapped_modules(dump);

	for (size_t i = 0; mapped->len && i < dump->frame_count; i++) {
		struct dump_frame *frame = &dump->frames[i];
		const struct dump_module *module;
		guint low = 0, high = mapped->len;

		if (frame->module != DUMP_NONE || frame->kind != SELFPROF_FRAME_NATIVE)
			continue;
		while (high - low > 1) {
			guint middle = low + (high - low) / 2;

			module = mapped->pdata[middle];
			*(module->start <= frame->offset ? &low : &high) = middle;
		}
		module = mapped->pdata[low];
		if (frame->offset >= module->start && frame->offset < module->end) {
			frame->module = module - dump->modules;
			frame->offset -= module->bias;
		}
	}
}

static void end_open_waits(struct decoder *decoder)
{
	struct dump *dump = decoder->dump;

	for (size_t i = 0; i < dump->sample_count && decoder->wait_count; i++) {
		const struct dump_sample *sample = &dump->samples[i];
		uint32_t index = index_map_get(decoder->waiting, sample->thread);

		if (index != INDEX_MISSING && decoder->waits[index].sample.event == sample->event &&
		    decoder->waits[index].sample.time_ns < sample->time_ns)
			decoder->waits[index].sample.time_ns = UINT64_MAX;
	}
	for (size_t i = 0; i < decoder->wait_count; i++) {
		struct dump_sample wait = decoder->waits[i].sample;
		uint64_t exit_ns = dump->threads[wait.thread].exit_ns;
		uint64_t end_ns = exit_ns ? MIN(exit_ns, dump->header.last_ns) : dump->header.last_ns;

		wait.weight = MIN(subtract_or_zero(end_ns, wait.time_ns), INT64_MAX);
		wait.time_ns = end_ns;
		if (wait.weight)
			dump_add_sample(dump, wait, decoder->waits[i].subject);
	}
}

static bool is_orphan(const struct dump *dump, const struct dump_sample *sample)
{
	return !dump->events[sample->event].name ||
	       (sample->frame != DUMP_NONE && !dump->frames[sample->frame].depth);
}

static void mark_sampled(struct dump *dump, uint32_t frame)
{
	for (; frame != DUMP_NONE && !dump->frames[frame].sampled; frame = dump->frames[frame].caller)
		dump->frames[frame].sampled = true;
}

static void resolve_samples(struct decoder *decoder)
{
	struct dump *dump = decoder->dump;
	size_t kept = 0, next_subject = 0, kept_subjects = 0;

	for (size_t i = 0; i < dump->sample_count; i++) {
		struct dump_sample sample = dump->samples[i];
		bool has_subject =
			next_subject < dump->subject_count && dump->subjects[next_subject].sample == i;

		next_subject += has_subject;
		if (is_orphan(dump, &sample)) {
			decoder->orphans += !decoder->unknown_events[sample.event];
			continue;
		}
		/* The dump before this one has the earlier part of a wait that spans both. */
		if (dump->header.sequence && dump->events[sample.event].source == SELFPROF_SOURCE_WALL &&
		    !(sample.bits & SELFPROF_SAMPLE_UNSTATED))
			sample.weight =
				MIN(sample.weight, subtract_or_zero(sample.time_ns, dump->header.start_ns));
		mark_sampled(dump, sample.frame);
		if (has_subject) {
			dump->subjects[kept_subjects] = dump->subjects[next_subject - 1];
			dump->subjects[kept_subjects++].sample = kept;
		}
		dump->samples[kept++] = sample;
	}
	dump->sample_count = kept;
	dump->subject_count = kept_subjects;
}

static void resolve_holds(struct dump *dump)
{
	size_t kept = 0;

	for (size_t i = 0; i < dump->hold_count; i++) {
		if (is_orphan(dump, &dump->holds[i].sample))
			continue;
		mark_sampled(dump, dump->holds[i].sample.frame);
		dump->holds[kept++] = dump->holds[i];
	}
	dump->hold_count = kept;
}

static void resolve_releases(struct dump *dump)
{
	size_t kept = 0;

	for (size_t i = 0; i < dump->release_count; i++)
		if (dump->events[dump->releases[i].event].name)
			dump->releases[kept++] = dump->releases[i];
	dump->release_count = kept;
}

static void resolve_readings(struct dump *dump)
{
	size_t kept = 0;

	for (size_t i = 0; i < dump->reading_count; i++)
		if (dump->counters[dump->readings[i].counter].name)
			dump->readings[kept++] = dump->readings[i];
	dump->reading_count = kept;
}

void decoder_finish(struct decoder *decoder)
{
	resolve_header(decoder->dump);
	resolve_events(decoder->dump);
	resolve_mapped_code(decoder->dump);
	end_open_waits(decoder);
	if (decoder->unknown_frames)
		bypass_unknown_frames(decoder->dump);
	resolve_depths(decoder);
	if (decoder->exceeded)
		return;
	resolve_samples(decoder);
	resolve_holds(decoder->dump);
	resolve_releases(decoder->dump);
	resolve_readings(decoder->dump);
}
