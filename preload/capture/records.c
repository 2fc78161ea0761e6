/* Writes the records that have a time. */
#include "capture/records.h"

#define LONGEST_MARK 255
#define THREAD_ROOM (2 + 5 + 5 + 2 * NUMBER_MAX + 1 + THREAD_NAME_SIZE)
#define SAMPLE_ROOM (2 + 2 * NUMBER_MAX + 1 + 3 + 3 * 5)
#define OBJECT_ROOM (3 * NUMBER_MAX + 5)

static void write_thread(struct writer *writer, struct thread *thread, uint64_t now)
{
	record_begin(writer, SELFPROF_RECORD_THREAD);
	record_number(writer, thread->id);
	record_number(writer, thread->tid);
	record_time(writer, now);
	record_number(writer, excess(now, thread->start_ns));
	record_text(writer, thread->name);
	record_end(writer);
	writer->thread = thread->id;
	store_relaxed(thread->described, writer->generation);
}

/* Reserves room for a record, and makes `thread` the one that it is about. */
static inline bool turn_to(struct writer *writer, struct thread *thread, uint64_t now, size_t room)
{
	if (likely(writer->thread == thread->id && room <= writer->capacity - writer->used))
		return true;
	if (!writer_reserve(writer, THREAD_ROOM + room))
		return false;
	if (load_relaxed(thread->described) != writer->generation) {
		write_thread(writer, thread, now);
	} else {
		record_begin(writer, SELFPROF_RECORD_THREAD_SWITCH);
		record_number(writer, thread->id);
		record_end(writer);
		writer->thread = thread->id;
	}
	return true;
}

bool records_thread(struct writer *writer, struct thread *thread, uint64_t now)
{
	if (!writer_reserve(writer, THREAD_ROOM))
		return false;
	write_thread(writer, thread, now);
	return true;
}

/* A reader cuts a wait off at the start of its dump, unless it is told that no earlier dump has the rest. */
static bool is_unstated(const struct writer *writer, const struct sample *sample)
{
	return SELFPROF_SAMPLE_STATE(sample->bits) >= SELFPROF_STATE_RUNNABLE &&
	       sample->type != SELFPROF_RECORD_HOLD &&
	       sample->time - sample->weight < writer->chunk.start_ns &&
	       (!sample->stated_in || sample->stated_in == writer->generation);
}

static void write_object(struct writer *writer, const struct sample *sample)
{
	record_number(writer, sample->object);
	record_number(writer, sample->other_tid);
	record_number(writer, sample->object_size);
	if (sample->awaited)
		record_number(writer, sample->awaited);
}

bool records_sample(struct writer *writer, struct thread *thread, const struct sample *sample,
                    const struct stack_ids *stack)
{
	if (!turn_to(writer, thread, sample->time, SAMPLE_ROOM + (sample->object ? OBJECT_ROOM : 0)))
		return false;
	record_begin(writer, sample->type);
	record_time(writer, sample->time);
	record_number(writer, sample->event);
	record_number(writer, sample->bits | stack->bits |
	                              (is_unstated(writer, sample) ? SELFPROF_SAMPLE_UNSTATED : 0));
	record_number(writer, stack->frame);
	record_number(writer, sample->weight);
	if (stack->labels || sample->call || sample->object)
		record_number(writer, stack->labels);
	if (sample->call || sample->object)
		record_number(writer, sample->call);
	if (unlikely(sample->object))
		write_object(writer, sample);
	record_end(writer);
	return true;
}

bool records_thread_exit(struct writer *writer, struct thread *thread, uint64_t now, uint64_t cpu_ns)
{
	if (!turn_to(writer, thread, now, record_room(2, 0)))
		return false;
	record_begin(writer, SELFPROF_RECORD_THREAD_EXIT);
	record_time(writer, now);
	record_number(writer, cpu_ns);
	record_end(writer);
	return true;
}

bool records_mark(struct writer *writer, struct thread *thread, uint64_t now, const char *name)
{
	size_t length = least(strlen(name), LONGEST_MARK);

	if (!turn_to(writer, thread, now, record_room(2, length)))
		return false;
	record_begin(writer, SELFPROF_RECORD_MARK);
	record_time(writer, now);
	record_bytes(writer, name, length);
	record_end(writer);
	return true;
}

bool records_release(struct writer *writer, const struct sample *sample)
{
	if (!writer_reserve(writer, record_room(3, 0)))
		return false;
	record_begin(writer, SELFPROF_RECORD_RELEASE);
	record_time(writer, sample->time);
	record_number(writer, sample->event);
	record_number(writer, sample->object);
	record_end(writer);
	return true;
}

bool records_resident(struct writer *writer, uint64_t now, const struct resident_size *size)
{
	if (!writer_reserve(writer, record_room(5, 0)))
		return false;
	record_begin(writer, SELFPROF_RECORD_RESIDENT);
	record_time(writer, now);
	record_number(writer, size->now);
	record_number(writer, size->peak);
	record_number(writer, size->files);
	record_number(writer, size->profilers);
	record_end(writer);
	return true;
}
