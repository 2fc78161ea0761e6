/* Encodes records, and publishes each with one store. */
#include "common/dump/writer.h"

#include <string.h>

/* Chunks start small, for threads that say little, and double. */
#define SMALLEST_CHUNK 256
#define LARGEST_CHUNK 8192

void writer_follow(struct writer *writer)
{
	uint32_t generation = load_acquire(dump.generation);

	if (likely(writer->generation == generation))
		return;
	writer_release(writer);
	writer->generation = generation;
}

bool writer_reserve(struct writer *writer, size_t bytes)
{
	if (likely(bytes <= writer->capacity - writer->used))
		return true;

	const size_t header = sizeof(struct selfprof_dump_chunk);
	size_t wanted = least(most(2 * (writer->capacity + header), SMALLEST_CHUNK), LARGEST_CHUNK);
	if (!dump_renew_chunk(&writer->chunk, header + bytes, wanted, writer->generation))
		return false;
	writer->capacity = writer->chunk.header->size - header;
	writer->used = writer->thread = 0;
	writer->checksum = SELFPROF_CHECKSUM_START;
	writer->time = writer->chunk.start_ns;
	return true;
}

void writer_prepare(struct writer *writer)
{
	writer_reserve(writer, writer->capacity / 16);
}

bool writer_is_behind(const struct writer *writer)
{
	return writer->generation != load_relaxed(dump.generation) || load_relaxed(dump.rotate_at) == 0;
}

void writer_release(struct writer *writer)
{
	dump_release_chunk(&writer->chunk);
	writer->used = writer->capacity = 0;
}

void record_bytes(struct writer *writer, const void *bytes, size_t size)
{
	record_number(writer, size);
	memcpy(writer->at, bytes, size);
	writer->at += size;
}

void record_text(struct writer *writer, const char *text)
{
	record_bytes(writer, text, strlen(text));
}

void record_end(struct writer *writer)
{
	uint8_t *start = (uint8_t *)(writer->chunk.header + 1) + writer->used;
	size_t length = writer->at - start - 2;

	start[1] = (uint8_t)length;
	if (unlikely(length >= 0x80)) { /* no record needs more than two bytes for its length */
		memmove(start + 3, start + 2, length);
		start[1] |= 0x80;
		start[2] = (uint8_t)(length >> 7);
		writer->at++;
	}
	writer->checksum = selfprof_dump_checksum(writer->checksum, start, writer->at - start);
	writer->used += writer->at - start;

	typedef uint64_t __attribute__((may_alias)) both_fields;
	both_fields *fields =
		(both_fields *)writer->chunk.header + 1; /* used and checksum; chunks are aligned */
	store_release(*fields, (uint64_t)writer->checksum << 32 | writer->used);
}
