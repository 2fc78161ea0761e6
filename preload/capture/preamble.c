/* Writes the PROCESS, EVENT, COUNTER and NOTE records. */
#include "capture/preamble.h"

#include "capture/events.h"
#include "capture/profiler.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/definitions.h"

#define MOST_NOTES 32

struct preamble preamble;

static const char *note_formats[MOST_NOTES];
static bool note_is_ready[MOST_NOTES];
BULKY static char notes[MOST_NOTES][384];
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
	if (!writer_reserve(writer, record_room(6, size)))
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
	record_number(writer, preamble.start_cost_ns);
	record_number(writer, preamble.children_before_ns);
	record_end(writer);
}

static void write_event(struct writer *writer, int index)
{
	const struct sampled_event *event = &events.all[index];

	if (!writer_reserve(writer, record_room(7, strlen(event->name))))
		return;
	record_begin(writer, SELFPROF_RECORD_EVENT);
	record_number(writer, index);
	record_text(writer, event->name);
	record_number(writer, event->unit);
	record_number(writer, event->by_frequency ? 0 : load_relaxed(event->period));
	record_number(writer, event->source);
	record_number(writer, event->source == SELFPROF_SOURCE_WALL ? events.clock : 0);
	record_number(writer, event->flags);
	record_end(writer);
	if (event->flags & SELFPROF_DUMP_EVENT_IN_KERNEL)
		define_kernel(writer);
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
	record_number(writer, settings.counter_interval);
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
	for (int i = 0; i < events.count; i++)
		write_event(writer, i);
	for (int i = 0; i < preamble.counter_count; i++)
		write_counter(writer, i);
	for (int i = 0; i < MOST_NOTES; i++)
		if (load_acquire(note_is_ready[i]))
			write_note(writer, notes[i]);
}

/* The place for a first note with this format, or -1. */
static int claim_note(const char *format)
{
	for (int i = 0; i < MOST_NOTES; i++) {
		const char *found = load_relaxed(note_formats[i]);

		if (!found && __atomic_compare_exchange_n(&note_formats[i], &found, format, false,
		                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return i;
		if (found == format)
			break;
	}
	return -1;
}

void note(struct writer *writer, const char *format, ...)
{
	int place = claim_note(format);
	va_list arguments;

	if (place < 0)
		return;
	va_start(arguments, format);
	text_vformat(notes[place], sizeof notes[place], format, arguments);
	va_end(arguments);
	store_release(note_is_ready[place], true);
	log_line(LOG_INFO, "%s", notes[place]);
	if (writer) {
		writer_follow(writer);
		write_note(writer, notes[place]);
	}
}
