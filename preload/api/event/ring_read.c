/* Reads a ring's buffers as one, in order of time, and waits for them. */
#include <errno.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "api/event/ring_internal.h"
#include "common/base/sys.h"

/* Acquire, so that the records before the head are seen whole. */
static uint64_t head_of(const struct buffer *buffer)
{
	return __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
}

/* The record at buffer->at, or NULL at the end. An overwrite buffer's oldest record may be cut short. */
static const struct perf_event_header *record_at(struct selfprof_ring *ring, const struct buffer *buffer)
{
	size_t offset = buffer->at & (ring->size - 1), room = ring->size - offset;
	const struct perf_event_header *header = (const void *)(buffer->data + offset);

	if (buffer->at == buffer->end || header->size < sizeof(*header) ||
	    header->size > buffer->end - buffer->at)
		return NULL;
	if (header->size <= room)
		return header;
	memcpy(ring->whole, header, room);
	memcpy((char *)ring->whole + room, buffer->data, header->size - room);
	return (const void *)ring->whole;
}

static void peek(struct selfprof_ring *ring, struct buffer *buffer)
{
	const struct perf_event_header *header = record_at(ring, buffer);
	struct selfprof_ring_record record;

	if (!header) {
		buffer->at = buffer->end;
	} else if (ring->buffer_count > 1) {
		record_parse(buffer, header, &record);
		buffer->time = record.time;
	}
}

static struct buffer *next_buffer(const struct selfprof_ring *ring)
{
	struct buffer *best = NULL;

	for (struct buffer *buffer = ring->buffers; buffer < ring->buffers + ring->buffer_count; buffer++)
		if (buffer->at != buffer->end &&
		    (!best || (ring->overwrite ? buffer->time > best->time : buffer->time < best->time)))
			best = buffer;
	return best;
}

static void pause_output(const struct selfprof_ring *ring, bool paused)
{
	bool others_write = false;

	for (const struct buffer *buffer = ring->buffers; buffer < ring->buffers + ring->buffer_count;
	     buffer++) {
		sys(ioctl, buffer->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, paused);
		others_write |= buffer->target.cpu >= 0 || buffer->target.tid != sys_gettid();
	}
	/* A write that began on another CPU before the pause may still be tearing the oldest record. Writers
	 * are in an RCU read section, which this waits out. */
	if (paused && others_write)
		sys(membarrier, MEMBARRIER_CMD_SHARED, 0, 0);
}

static void begin(struct selfprof_ring *ring, struct buffer *buffer)
{
	uint64_t head = head_of(buffer);

	if (ring->overwrite) {
		buffer->at = head;
		buffer->end = buffer->seen - head < ring->size ? buffer->seen : head + ring->size;
		buffer->seen = head;
	} else {
		buffer->at = buffer->control->data_tail;
		buffer->end = head;
	}
	peek(ring, buffer);
}

static int check(const struct selfprof_ring *ring)
{
	if (!ring)
		return api_fail(
			EINVAL,
			"the event has no ring; open it with SELFPROF_EVENT_RING or SELFPROF_EVENT_OVERWRITE");
	return ring->opener == sys_getpid()
	               ? 0
	               : api_fail(EBADF, "a forked child has no rings of its parent's; open the event again");
}

int selfprof_ring_read(struct selfprof_ring *ring, selfprof_ring_visitor *visit, void *context)
{
	int verdict = check(ring), count = 0;

	if (verdict < 0)
		return verdict;
	if (atomic_exchange(&ring->reading, true))
		return api_fail(
			EBUSY,
			"the ring is already being read, by another thread or by the code that this handler interrupted");
	if (ring->overwrite)
		pause_output(ring, true);
	for (size_t i = 0; i < ring->buffer_count; i++)
		begin(ring, &ring->buffers[i]);
	for (struct buffer *buffer; verdict == 0 && count < INT_MAX && (buffer = next_buffer(ring));
	     count++) {
		const struct perf_event_header *header = record_at(ring, buffer);
		struct selfprof_ring_record record;

		if (!header)
			break;
		record_parse(buffer, header, &record);
		ring->reported_lost += record.lost;
		verdict = visit(&record, context);
		buffer->at += header->size;
		/* Release, so that the kernel reuses the space only after we have read it. */
		if (!ring->overwrite)
			__atomic_store_n(&buffer->control->data_tail, buffer->at, __ATOMIC_RELEASE);
		peek(ring, buffer);
	}
	if (ring->overwrite)
		pause_output(ring, false);
	ring->reading = false;
	return verdict < 0 ? verdict : count;
}

static bool has_records(const struct selfprof_ring *ring)
{
	for (const struct buffer *buffer = ring->buffers; buffer < ring->buffers + ring->buffer_count;
	     buffer++)
		if (head_of(buffer) != (ring->overwrite ? buffer->seen : buffer->control->data_tail))
			return true;
	return false;
}

/* Fills `polls`, unless it is NULL, with the open writers, and returns how many there are. */
static size_t list_writers(const struct selfprof_ring *ring, struct pollfd *polls)
{
	size_t count = 0;

	for (const struct buffer *buffer = ring->buffers; buffer < ring->buffers + ring->buffer_count;
	     buffer++) {
		for (size_t i = 0; i < buffer->writer_count; i++) {
			if (buffer->writers[i].event && polls)
				polls[count] =
					(struct pollfd){.fd = buffer->writers[i].slot->fd, .events = POLLIN};
			count += buffer->writers[i].event != NULL;
		}
	}
	return count;
}

int selfprof_ring_wait(struct selfprof_ring *ring, int milliseconds)
{
	/* The kernel counts this down. */
	struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
	long result = check(ring);

	if (result < 0)
		return (int)result;

	size_t count = list_writers(ring, NULL);
	struct pollfd *polls = calloc(count + 1, sizeof(*polls));

	if (!polls)
		return api_fail(ENOMEM, "out of memory");
	list_writers(ring, polls);
	for (result = 1; result > 0 && count > 0 && !has_records(ring);) {
		result = sys(ppoll, polls, count, milliseconds < 0 ? NULL : &left, NULL, 0);
		for (size_t i = count; result > 0 && i-- > 0;)
			if (polls[i].revents & ~POLLIN)
				polls[i] = polls[--count];
	}
	free(polls);
	if (has_records(ring))
		return 1;
	if (count == 0)
		return api_fail(ESRCH, "all the monitored threads have ended");
	return result < 0 ? api_fail((int)-result, "the wait was interrupted") : 0;
}
