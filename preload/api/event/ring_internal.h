/* The inside of a ring. */
#ifndef SELFPROF_API_EVENT_RING_INTERNAL_H
#define SELFPROF_API_EVENT_RING_INTERNAL_H

#include "api/event/internal.h"

/* A record's size is 16 bits. */
#define RECORD_MAX 65536

/* A slot that writes to a buffer. It is remembered after its event is closed, since its records remain. */
struct ring_writer {
	uint64_t id, sample_type, read_format;
	struct selfprof_event *event; /* NULL once closed */
	const struct slot *slot;
	uint64_t lost; /* once closed */
};

/* The kernel lets events share a buffer only on one CPU or, if they name none, on one thread. */
struct buffer {
	struct target target;
	int fd;
	struct perf_event_mmap_page *control;
	const char *data;
	struct ring_writer *writers;
	size_t writer_count;
	/* Positions grow without wrapping; an overwrite buffer's head falls from zero. */
	uint64_t at, end; /* what the read under way has still to visit */
	uint64_t seen;    /* an overwrite buffer's head at the last read */
	uint64_t time;    /* of the record at `at` */
};

struct selfprof_ring {
	size_t users;
	pid_t opener;
	bool overwrite;
	atomic_bool reading;
	size_t page_size, size;
	_Atomic uint64_t reported_lost;
	struct buffer *buffers;
	size_t buffer_count;
	uint64_t whole[RECORD_MAX / sizeof(uint64_t)]; /* a record that wrapped, put together */
};

/* Picks out the fields. `header` has header->size bytes, aligned to 8. */
void record_parse(const struct buffer *buffer, const struct perf_event_header *header,
                  struct selfprof_ring_record *record);

#endif
