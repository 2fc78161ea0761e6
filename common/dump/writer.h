/* Appends records to a chunk of the dump. Each thread has its own writer, so none waits for another.
 * Signals must be blocked. */
#ifndef SELFPROF_DUMP_WRITER_H
#define SELFPROF_DUMP_WRITER_H

#include "common/dump/file.h"

#define NUMBER_MAX 10 /* bytes */

struct writer {
	struct chunk chunk;
	uint32_t generation; /* of the dump that it writes to */
	uint32_t used, capacity, checksum;
	uint32_t thread; /* the chunk's current thread */
	uint64_t time;   /* its last time field */
	uint8_t *at;     /* within the record being written */
};

/* Moves on to the current dump, if there is a newer one. Call before a group of records that belong together.
 */
void writer_follow(struct writer *writer);

/* Makes sure that records of this many bytes in all will fit in the current chunk. */
bool writer_reserve(struct writer *writer, size_t bytes);

/* Moves to a new chunk ahead of need, if this one is nearly full. */
void writer_prepare(struct writer *writer);

/* After a failure: whether a newer dump is the cause, or the cure, so that the group is worth another try. */
bool writer_is_behind(const struct writer *writer);

void writer_release(struct writer *writer);

/* A record, within reserved room: begin, its fields, end. A reader sees none of it before the end. */
static inline void record_begin(struct writer *writer, enum selfprof_record_type type)
{
	uint8_t *start = (uint8_t *)(writer->chunk.header + 1) + writer->used;

	*start = type;
	writer->at = start + 2;
}

static inline void record_number(struct writer *writer, uint64_t value)
{
	uint8_t *at = writer->at;

	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)value | 0x80;
	*at++ = (uint8_t)value;
	writer->at = at;
}

static inline void record_time(struct writer *writer, uint64_t time)
{
	int64_t difference = (int64_t)(time - writer->time);

	record_number(writer, (uint64_t)difference << 1 ^ (uint64_t)(difference >> 63));
	writer->time = time;
}

void record_bytes(struct writer *writer, const void *bytes, size_t size);
void record_text(struct writer *writer, const char *text);
void record_end(struct writer *writer);

/* Room for a record with this many fields, and this many bytes of text in them. */
static inline size_t record_room(size_t fields, size_t text)
{
	return 3 + fields * NUMBER_MAX + text;
}

#endif
