/* What the reader gives of format 2 that no command shows: the objects and threads that samples name. */
#include "dump/dump.h"
#include "unit.h"
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each field is below 128, so it is one byte. */
#define RECORD(type, ...) SELFPROF_RECORD_##type, sizeof((uint8_t[]){__VA_ARGS__}), __VA_ARGS__

static struct dump *read_records(const uint8_t *records, uint32_t size)
{
	struct selfprof_dump_chunk chunk = {SELFPROF_CHUNK_MAGIC, 256, size,
	                                    selfprof_dump_checksum(SELFPROF_CHECKSUM_START, records, size)};
	struct selfprof_dump_header header = {.version = 2,
	                                      .header_size = sizeof(header),
	                                      .state = SELFPROF_DUMP_EXITED,
	                                      .end_offset = sizeof(header) + chunk.size,
	                                      .last_ns = 100};
	int fd = memfd_create("dump", MFD_CLOEXEC);
	struct dump *dump;

	memcpy(header.magic, SELFPROF_DUMP_MAGIC, sizeof(header.magic));
	header.checksum = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, &header,
	                                         offsetof(struct selfprof_dump_header, checksum));
	assert_int_equal(write(fd, &header, sizeof(header)), sizeof(header));
	assert_int_equal(write(fd, &chunk, sizeof(chunk)), sizeof(chunk));
	assert_int_equal(write(fd, records, size), size);
	dump = dump_read_fd(fd, "dump", NULL);
	close(fd);
	assert_non_null(dump);
	return dump;
}

static void subjects_stay_with_their_samples_when_others_are_left_out(void **state)
{
	const uint8_t records[] = {
		RECORD(EVENT, 0, 1, 'h', SELFPROF_UNIT_BYTES, 1, SELFPROF_SOURCE_HEAP),
		RECORD(EVENT, 1, 1, 'w', SELFPROF_UNIT_NANOSECONDS, 1, SELFPROF_SOURCE_WALL),
		RECORD(EVENT, 2, 1, '?', SELFPROF_UNIT_COUNT, 1, 99),
		RECORD(SAMPLE, 2, 2, 0, 0, 1, 0, 0, 11),
		RECORD(SAMPLE, 2, 0, 0, 0, 20),
		RECORD(WAITING, 2, 1, 0, 0, 0, 0, 0, 33, 34),
		RECORD(SAMPLE, 2, 0, 0, 0, 40, 0, 0, 44, 0, 45),
		RECORD(RELEASE, 2, 2, 11),
		RECORD(RELEASE, 2, 0, 44),
	};
	struct dump *dump = read_records(records, sizeof(records));
	const struct dump_subject *block = &dump->subjects[0], *lock = &dump->subjects[1];

	(void)state;
	assert_int_equal(dump->sample_count, 3);
	assert_int_equal(dump->subject_count, 2);
	assert_true(block->object == 44 && block->size == 45 && dump->samples[block->sample].weight == 40);
	assert_true(lock->object == 33 && lock->other_tid == 34 && dump->samples[lock->sample].weight == 97);
	assert_int_equal(dump->release_count, 1);
	assert_true(dump->releases[0].object == 44 && dump->releases[0].time_ns == 6);
	assert_null(dump->damage);
	dump_free(dump);
}

UNIT_MAIN(cmocka_unit_test(subjects_stay_with_their_samples_when_others_are_left_out))
