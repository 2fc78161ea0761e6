/* Writes the PROCESS, EVENT, COUNTER and NOTE records. */
#include "sample/preamble.h"

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "event/perf.h"
#include "sample/config.h"

struct preamble preamble;

static bool claimed[NOTE_KINDS], ready[NOTE_KINDS];
BULKY static char notes[NOTE_KINDS][384];
BULKY struct counter_description counter_descriptions[SELFPROF_DUMP_MAX_COUNTERS];

static void write_process(struct writer *writer)
{
	char directory[1024];

	if (sys(getcwd, directory, sizeof directory) <= 0)
		directory[0] = '\0';
	const char *const texts[] = {preamble.program, process.started_as,      preamble.system.nodename,
	                             directory,        preamble.system.release, SELFPROF_VERSION};
	size_t size = preamble.arguments_size;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		size += strlen(texts[i]);
	if (!writer_reserve(writer, record_room(4, size)))
		return;
	record_begin(writer, SELFPROF_RECORD_PROCESS);
	record_text(writer, preamble.program);
	record_text(writer, process.started_as);
	record_bytes(writer, preamble.arguments, preamble.arguments_size);
	record_text(writer, preamble.system.nodename);
	record_text(writer, directory);
	record_number(writer, preamble.rank);
	record_number(writer, sys(geteuid));
	record_text(writer, preamble.system.release);
	record_text(writer, SELFPROF_VERSION);
	record_end(writer);
}

static void write_event(struct writer *writer, unsigned index, const char *name, bool is_time,
                        uint64_t period, enum selfprof_dump_source source)
{
	if (!writer_reserve(writer, record_room(2, strlen(name))))
		return;
	record_begin(writer, SELFPROF_RECORD_EVENT);
	record_number(writer, index);
	record_text(writer, name);
	record_number(writer, is_time ? SELFPROF_UNIT_NANOSECONDS : SELFPROF_UNIT_COUNT);
	record_number(writer, period);
	record_number(writer, source);
	if (source == SELFPROF_SOURCE_WALL)
		record_number(writer, config.events[config.clock].index);
	record_end(writer);
}

static void write_events(struct writer *writer)
{
	for (int index = 0; index <= config.event_count; index++) {
		if (index == config.wall_index)
			write_event(writer, index, "wall", true, SECOND / config.settings.wall_frequency,
			            SELFPROF_SOURCE_WALL);
		for (int i = 0; i < config.event_count; i++) {
			const struct sampled_event *event = &config.events[i];
			bool by_timer =
				i == config.clock && event->refused && config.settings.source != SOURCE_PERF;

			if (event->index == index)
				write_event(writer, index, event->name, perf_is_clock(&event->attr),
				            event->attr.freq ? 0 : load_relaxed(event->period),
				            by_timer ? SELFPROF_SOURCE_TIMER : SELFPROF_SOURCE_PERF);
		}
	}
}

static void write_counter(struct writer *writer, int index)
{
	const struct counter_description *counter = &counter_descriptions[index];

	if (!writer_reserve(writer, record_room(2, strlen(counter->name))))
		return;
	record_begin(writer, SELFPROF_RECORD_COUNTER);
	record_number(writer, index);
	record_text(writer, counter->name);
	record_number(writer, counter->unit);
	record_number(writer, counter->flags);
	record_number(writer, config.settings.counter_interval);
	record_end(writer);
}

static void write_note(struct writer *writer, const char *text)
{
	if (!writer_reserve(writer, record_room(1, strlen(text))))
		return;
	record_begin(writer, SELFPROF_RECORD_NOTE);
	record_text(writer, text);
	record_end(writer);
}

void preamble_write(struct writer *writer)
{
	writer_follow(writer);
	write_process(writer);
	write_events(writer);
	for (int i = 0; i < preamble.counter_count; i++)
		write_counter(writer, i);
	for (int kind = 0; kind < NOTE_KINDS; kind++)
		if (load_acquire(ready[kind]))
			write_note(writer, notes[kind]);
}

void note(struct writer *writer, enum note kind, const char *format, ...)
{
	va_list arguments;

	if (load_relaxed(claimed[kind]) || swap_atomic(claimed[kind], true))
		return;
	va_start(arguments, format);
	text_vformat(notes[kind], sizeof notes[kind], format, arguments);
	va_end(arguments);
	store_release(ready[kind], true);
	log_line(LOG_INFO, "%s", notes[kind]);
	if (writer) {
		writer_follow(writer);
		write_note(writer, notes[kind]);
	}
}
