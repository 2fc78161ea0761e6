/* Maps a ring's buffers, and lets events join and leave them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "api/event/ring_internal.h"
#include "common/base/sys.h"

#define DEFAULT_SIZE 65536

static struct selfprof_ring *make_ring(bool overwrite, size_t size)
{
	/* Not calloc, which may touch all of a record's room that most rings never use. */
	struct selfprof_ring *ring = sys_map_zeros(sizeof(*ring));

	if (!ring)
		return NULL;
	ring->opener = sys_getpid();
	ring->overwrite = overwrite;
	ring->page_size = ring->size = getauxval(AT_PAGESZ);
	while (ring->size < (size ? size : DEFAULT_SIZE))
		ring->size *= 2;
	return ring;
}

static struct buffer *find_buffer(const struct selfprof_ring *ring, struct target target)
{
	for (struct buffer *buffer = ring->buffers; buffer && buffer < ring->buffers + ring->buffer_count;
	     buffer++)
		if (buffer->target.cpu == target.cpu && (target.cpu >= 0 || buffer->target.tid == target.tid))
			return buffer;
	return NULL;
}

static int map_buffer(struct selfprof_ring *ring, struct slot *slot)
{
	struct buffer *buffers = realloc(ring->buffers, (ring->buffer_count + 1) * sizeof(*buffers));

	if (!buffers)
		return api_fail(ENOMEM, "out of memory");
	ring->buffers = buffers;

	/* A mapping that cannot be written has no tail, which is what makes the kernel overwrite. */
	long mapped = sys(mmap, NULL, ring->page_size + ring->size,
	                  ring->overwrite ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, slot->fd, 0);

	if (mapped == -EINVAL)
		return api_fail(
			EINVAL,
			"the kernel refuses the ring; an inherited event's group needs opts.cpus for one");
	if (sys_failed(mapped))
		return api_fail(
			mapped == -EPERM ? EPERM : ENOMEM,
			"no more memory can be locked for a ring; lower opts.ring_size, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
	buffers[ring->buffer_count++] = (struct buffer){.target = slot->target,
	                                                .fd = slot->fd,
	                                                .control = (void *)mapped,
	                                                .data = (const char *)mapped + ring->page_size};
	slot->ring_keeps_fd = true;
	return 0;
}

static int join_slot(struct selfprof_ring *ring, struct selfprof_event *event, struct slot *slot)
{
	struct buffer *buffer = find_buffer(ring, slot->target);
	long result =
		buffer ? sys(ioctl, slot->fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) : map_buffer(ring, slot);

	if (result < 0)
		return buffer ? api_fail(
					(int)-result,
					"the kernel refuses to share the ring; events that do must use the same clock")
		              : (int)result;
	if (!buffer)
		buffer = &ring->buffers[ring->buffer_count - 1];

	struct ring_writer *writers = realloc(buffer->writers, (buffer->writer_count + 1) * sizeof(*writers));

	if (!writers)
		return api_fail(ENOMEM, "out of memory");
	buffer->writers = writers;

	struct ring_writer *writer = &writers[buffer->writer_count++];

	*writer = (struct ring_writer){.sample_type = event->attr.sample_type,
	                               .read_format = event->attr.read_format,
	                               .event = event,
	                               .slot = slot};
	result = sys(ioctl, slot->fd, PERF_EVENT_IOC_ID, &writer->id);
	return result < 0 ? api_fail((int)-result, "the kernel does not tell the event's id") : 0;
}

int ring_join(struct selfprof_ring **ring, struct selfprof_event *event, size_t size)
{
	int result = 0;

	if (!*ring && !(*ring = make_ring(event->attr.write_backward, size)))
		return api_fail(ENOMEM, "out of memory");
	if ((*ring)->overwrite != event->attr.write_backward)
		return api_fail(EINVAL,
		                "forward and overwrite events cannot share a ring; leave out opts.ring");
	if ((*ring)->opener != event->opener)
		return api_fail(EBADF, "a forked child has no rings of its parent's; leave out opts.ring");
	event->ring = *ring;
	event->ring->users++;
	for (size_t i = 0; result == 0 && i < event->slot_count; i++)
		result = join_slot(event->ring, event, &event->slots[i]);
	return result;
}

static uint64_t lost_by(const struct ring_writer *writer)
{
	struct reading reading;

	return !writer->event ? writer->lost : slot_read(writer->slot, &reading) == 0 ? reading.lost : 0;
}

void ring_leave(struct selfprof_event *event)
{
	struct selfprof_ring *ring = event->ring;

	if (!ring)
		return;
	ring->users--;
	for (size_t b = 0; b < ring->buffer_count; b++) {
		struct buffer *buffer = &ring->buffers[b];

		for (size_t w = 0; w < buffer->writer_count; w++) {
			if (buffer->writers[w].event == event) {
				buffer->writers[w].lost = lost_by(&buffer->writers[w]);
				buffer->writers[w].event = NULL;
			}
		}
		if (ring->users)
			continue;
		/* fork does not copy the mapping, and the child may have something else there. */
		if (ring->opener == sys_getpid())
			sys(munmap, buffer->control, ring->page_size + ring->size);
		sys(close, buffer->fd);
		free(buffer->writers);
	}
	if (ring->users == 0) {
		free(ring->buffers);
		sys(munmap, ring, sizeof(*ring));
	}
}

struct selfprof_ring *selfprof_event_ring(const struct selfprof_event *event)
{
	return event->ring;
}

uint64_t selfprof_ring_lost(const struct selfprof_ring *ring)
{
	uint64_t lost = 0;

	if (!ring)
		return 0;
	for (size_t b = 0; b < ring->buffer_count; b++)
		for (size_t w = 0; w < ring->buffers[b].writer_count; w++)
			lost += lost_by(&ring->buffers[b].writers[w]);
	return lost > ring->reported_lost ? lost : ring->reported_lost;
}
