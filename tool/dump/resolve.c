/* Once all records are in: ends the waits that were open, and drops what refers to something absent. */
#include "base/containers.h"
#include "dump/decoder.h"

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

static void resolve_depths(struct decoder *decoder)
{
	struct dump *dump = decoder->dump;
	struct dump_frame *frames = dump->frames;
	g_autofree uint32_t *path = NULL;

	for (size_t i = 0; i < dump->frame_count; i++)
		if (frames[i].module != DUMP_NONE && !dump->modules[frames[i].module].path)
			frames[i].depth = 0;
	for (size_t i = 0; i < dump->module_count; i++)
		if (!dump->modules[i].path)
			dump->modules[i].path = "";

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

static void end_open_waits(struct decoder *decoder)
{
	struct dump *dump = decoder->dump;

	for (size_t i = 0; i < dump->sample_count && decoder->wait_count; i++) {
		const struct dump_sample *sample = &dump->samples[i];
		uint32_t index = index_map_get(decoder->waiting, sample->thread);

		if (index != INDEX_MISSING && decoder->waits[index].event == sample->event &&
		    decoder->waits[index].time_ns < sample->time_ns)
			decoder->waits[index].time_ns = UINT64_MAX;
	}
	for (size_t i = 0; i < decoder->wait_count; i++) {
		struct dump_sample wait = decoder->waits[i];
		uint64_t exit_ns = dump->threads[wait.thread].exit_ns;
		uint64_t end_ns = exit_ns ? MIN(exit_ns, dump->header.last_ns) : dump->header.last_ns;

		wait.weight = MIN(subtract_or_zero(end_ns, wait.time_ns), INT64_MAX);
		wait.time_ns = end_ns;
		if (wait.weight)
			ARRAY_ADD(dump->samples, dump->sample_count, wait);
	}
}

static void resolve_samples(struct decoder *decoder)
{
	struct dump *dump = decoder->dump;
	size_t kept = 0;

	for (size_t i = 0; i < dump->sample_count; i++) {
		struct dump_sample sample = dump->samples[i];

		if (!dump->events[sample.event].name ||
		    (sample.frame != DUMP_NONE && !dump->frames[sample.frame].depth)) {
			decoder->orphans++;
			continue;
		}
		/* The dump before this one has the earlier part of a wait that spans both. */
		if (dump->header.sequence && dump->events[sample.event].source == SELFPROF_SOURCE_WALL)
			sample.weight =
				MIN(sample.weight, subtract_or_zero(sample.time_ns, dump->header.start_ns));
		for (uint32_t at = sample.frame; at != DUMP_NONE && !dump->frames[at].sampled;
		     at = dump->frames[at].caller)
			dump->frames[at].sampled = true;
		dump->samples[kept++] = sample;
	}
	dump->sample_count = kept;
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
	resolve_events(decoder->dump);
	resolve_depths(decoder);
	if (decoder->exceeded)
		return;
	end_open_waits(decoder);
	resolve_samples(decoder);
	resolve_readings(decoder->dump);
}
