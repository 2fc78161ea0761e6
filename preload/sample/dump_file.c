/* The dump is written through shared mappings, so that it is whole however the process ends. Each
 * mapping (an extent) covers blocks that were written beforehand, and lasts while a writer has a chunk in it.
 */
#include "sample/dump_file.h"

#include <errno.h>

#include "base/descriptors.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/text.h"
#include "sample/config.h"
#include "sample/dump_disk.h"

#define MOST_EXTENTS 4096
#define RETRY_AFTER (250 * MILLISECOND)

struct extent {
	char *base; /* NULL where the slot is free */
	uint32_t size, users, generation;
};

struct dump dump;

static struct lock lock;
BULKY static struct extent extents[MOST_EXTENTS];
static size_t extents_used;
static struct {
	struct extent *extent; /* the one at the end of the file */
	uint64_t size, earlier_size, retry_at;
	const char *program;
} file;

static bool is_flight_recorder(void)
{
	return config.settings.keep.bytes || config.settings.keep.nanoseconds;
}

static uint64_t rotation_interval(void)
{
	return config.settings.rotate ? config.settings.rotate : config.settings.keep.nanoseconds;
}

static struct extent *new_extent(char *base, size_t size)
{
	struct extent *extent = extents;

	while (extent < extents + extents_used && extent->base)
		extent++;
	if (extent == extents + MOST_EXTENTS)
		return NULL;
	extents_used += extent == extents + extents_used;
	*extent = (struct extent){NULL, size, 1, dump.generation};
	store_release(extent->base, base); /* last, for a forked child that finds this half done */
	return extent;
}

static void release_extent(struct extent *extent)
{
	if (--extent->users == 0)
		sys(munmap, swap_atomic(extent->base, NULL), extent->size);
}

/* Idle threads may hold chunks in it for ever, which need not keep its pages resident. */
static void leave_last_extent(void)
{
	if (file.extent && file.extent->users > 1)
		sys(madvise, file.extent->base, file.extent->size, MADV_DONTNEED);
	if (file.extent)
		release_extent(file.extent);
	file.extent = NULL;
}

static struct selfprof_dump_chunk *cut_chunk(size_t size)
{
	uint64_t offset = dump.header->end_offset;
	struct selfprof_dump_chunk *chunk =
		(void *)(file.extent->base + file.extent->size - (file.size - offset));

	*chunk = (struct selfprof_dump_chunk){SELFPROF_CHUNK_MAGIC, size, 0, SELFPROF_CHECKSUM_START};
	store_release(dump.header->end_offset, offset + size);
	return chunk;
}

static enum selfprof_dump_stop grow_by(int fd, size_t size, size_t needed)
{
	size_t whole_pages = ~(process.page_size - 1);

	if ((size = least(size, excess(disk_file_size_limit(), file.size) & whole_pages)) < needed)
		return SELFPROF_STOP_FILE_LIMIT;
	if ((size = least(size, disk_room(fd) & whole_pages)) < needed ||
	    disk_write_zeros(fd, file.size, size) < 0)
		return SELFPROF_STOP_DISK_FULL;

	char *base = sys_map(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, file.size);
	struct extent *extent = base ? new_extent(base, size) : NULL;
	if (!extent) {
		if (base)
			sys(munmap, base, size);
		return SELFPROF_STOP_NO_MEMORY;
	}
	if (file.size > dump.header->end_offset)
		cut_chunk(file.size - dump.header->end_offset);
	leave_last_extent();
	file.extent = extent;
	file.size += size;
	return SELFPROF_STOP_NONE;
}

static bool grow(size_t needed)
{
	const struct settings *settings = &config.settings;
	uint64_t allowed = settings->max_size ? excess(settings->max_size, file.earlier_size) : UINT64_MAX;
	/* Without a kept descriptor, each growth needs one of the host's, so grow seldom. */
	size_t size =
		descriptors.kept[KEPT_DUMP] ? least(most(file.size, needed), LARGEST_EXTENT) : LARGEST_EXTENT;
	enum selfprof_dump_stop stop = SELFPROF_STOP_MAX_SIZE;
	uint64_t now = clock_now();

	if (now < file.retry_at)
		return false;
	if (is_flight_recorder())
		allowed = settings->keep.bytes ? settings->keep.bytes : allowed / 2;
	size = least(round_up(size, process.page_size),
	             excess(allowed, file.size) & ~(process.page_size - 1));
	if (size < needed && is_flight_recorder()) {
		store_relaxed(dump.rotate_at, 0);
		return false;
	}
	if (size >= needed) {
		int fd = disk_borrow(dump.path, KEEP_IF_FREE);

		stop = fd < 0 ? SELFPROF_STOP_NO_DESCRIPTOR : grow_by(fd, size, needed);
		disk_return(fd);
	}
	if (stop) {
		dump.header->stop = stop;
		file.retry_at = now + RETRY_AFTER;
	}
	return !stop;
}

bool dump_renew_chunk(struct chunk *chunk, size_t needed, size_t wanted, uint32_t generation)
{
	needed = round_up(needed, 16);
	lock_take(&lock);
	bool possible = generation == dump.generation && !dump.finished &&
	                (file.size - dump.header->end_offset >= needed || grow(needed));
	if (possible) {
		if (chunk->extent)
			release_extent(chunk->extent);
		chunk->header = cut_chunk(least(most(needed, wanted), file.size - dump.header->end_offset));
		chunk->extent = file.extent;
		chunk->start_ns = dump.header->start_ns;
		file.extent->users++;
	}
	lock_release(&lock);
	return possible;
}

void dump_release_chunk(struct chunk *chunk)
{
	if (!chunk->extent)
		return;
	lock_take(&lock);
	release_extent(chunk->extent);
	lock_release(&lock);
	*chunk = (struct chunk){0};
}

static void stamp(struct selfprof_dump_header *header, uint64_t now)
{
	header->start_ns = header->last_ns = now;
	header->start_realtime_ns = clock_read(CLOCK_REALTIME);
	header->end_offset = sizeof *header;
	header->state = SELFPROF_DUMP_OPEN;
	header->stop = header->lost = header->cpu_ns = header->service_ns = 0;
	header->handler_ns = header->handler_calls = header->seal_offset = header->seal_size = 0;
}

static void adopt(int fd, const char *path, char *first_page, enum keep cost)
{

	file.size = process.page_size;
	file.retry_at = 0;
	file.extent = new_extent(first_page, process.page_size);
	text_format(dump.path, DUMP_PATH_MAX, "%s", path);
	disk_adopt(fd, cost);
}

static char *map_first_page(void *at, int fd)
{
	return sys_map(at, process.page_size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd,
	               0);
}

int dump_open(const char *program, const struct selfprof_dump_header *model)
{
	struct selfprof_dump_header header = *model;
	bool rotates = rotation_interval() || is_flight_recorder();
	char path[DUMP_PATH_MAX];

	memcpy(header.magic, SELFPROF_DUMP_MAGIC, sizeof header.magic);
	header.version = SELFPROF_DUMP_VERSION;
	header.header_size = sizeof header;
	header.machine = ARCH_MACHINE;
	header.sequence = 0;
	header.flags |= is_flight_recorder() ? SELFPROF_DUMP_FLIGHT : rotates ? SELFPROF_DUMP_ROTATES : 0;
	stamp(&header, header.image_start_ns);
	file.program = program;

	int fd = disk_create(path, file.program, &header);
	if (fd < 0)
		return fd;
	char *page = map_first_page(NULL, fd),
	     *header_page = page && rotates ? map_first_page(NULL, fd) : page;
	if (header_page) {
		dump.generation++;
		dump.header = (void *)header_page;
		store_relaxed(dump.header->state, header.state); /* a read first would take two page faults */
		dump.finished = false;
		dump.rotate_at = rotation_interval() ? header.start_ns + rotation_interval() : UINT64_MAX;
		adopt(fd, path, page, KEEP_STARTING);
		file.extent->users += !rotates;   /* it holds the header */
		if (!descriptors.kept[KEPT_DUMP]) /* the host may be about to use up its few descriptors */
			grow(1);
	} else {
		sys(unlinkat, AT_FDCWD, path, 0);
	}
	sys(close, fd);
	return header_page ? 0 : -ENOMEM;
}

static void trim(void)
{
	if (file.size - dump.header->end_offset < process.page_size)
		return;
	int fd = disk_borrow(dump.path, KEEP_IF_FREE);
	if (fd >= 0)
		sys(ftruncate, fd, dump.header->end_offset);
	disk_return(fd);
}

/* Idle threads still hold chunks of it, and their mappings would keep its blocks on the disk. */
static void delete_dump(char *path, uint32_t generation)
{
	if (path[0])
		sys(unlinkat, AT_FDCWD, path, 0);
	path[0] = '\0';
	for (struct extent *extent = extents; extent < extents + extents_used; extent++)
		if (extent->base && extent->generation == generation)
			sys_map(extent->base, extent->size, PROT_READ | PROT_WRITE,
			        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static bool start_next_dump(uint64_t now)
{
	struct selfprof_dump_header next = *dump.header;
	char path[DUMP_PATH_MAX], *page;

	next.sequence++;
	stamp(&next, now);
	int fd = disk_create(path, file.program, &next);
	if (fd < 0)
		return false;
	if ((page = map_first_page(NULL, fd))) {
		trim();
		file.earlier_size += is_flight_recorder() ? 0 : dump.header->end_offset;
		dump.header->last_ns = most(dump.header->last_ns, now);
		swap_atomic(dump.header->state, SELFPROF_DUMP_ROTATED);
		/* `selfprof ctl` writes, then looks at the state: either it is seen here or it tries again.
		 */
		((struct selfprof_dump_header *)page)->control = load_ordered(dump.header->control);
		map_first_page(dump.header, fd);
		leave_last_extent();
		text_format(dump.previous_path, DUMP_PATH_MAX, "%s", dump.path);
		store_release(dump.generation, dump.generation + 1);
		adopt(fd, path, page, KEEP_IF_FREE);
	} else {
		sys(unlinkat, AT_FDCWD, path, 0);
	}
	sys(close, fd);
	return page != NULL;
}

bool dump_rotate(uint64_t now)
{
	uint64_t interval = rotation_interval();
	bool rotated = false;

	lock_take(&lock);
	if (now >= dump.rotate_at && !dump.finished) {
		uint64_t due = dump.rotate_at ? dump.rotate_at : now;
		uint64_t missed = interval ? (now - due) / interval : 0;
		bool full = config.settings.max_size &&
		            file.earlier_size + file.size + process.page_size > config.settings.max_size;

		if (is_flight_recorder())
			delete_dump(dump.previous_path, dump.generation - 1);
		descriptors_visit();
		rotated = (is_flight_recorder() || !full) && start_next_dump(now);
		descriptors_leave();
		/* After an idle spell, all that the last dump holds is too old to keep. */
		if (rotated && missed && is_flight_recorder())
			delete_dump(dump.previous_path, dump.generation - 1);
		if (!rotated && config.settings.keep.bytes)
			file.retry_at = now + RETRY_AFTER;
		store_relaxed(dump.rotate_at, interval ? due + (missed + 1) * interval : UINT64_MAX);
	}
	lock_release(&lock);
	return rotated;
}

void dump_pin(void)
{
	lock_take(&lock);
	disk_return(disk_borrow(dump.path, KEEP_ALWAYS));
	lock_release(&lock);
}

void dump_close(void)
{
	lock_take(&lock);
	dump.finished = true;
	trim();
	lock_release(&lock);
}

void dump_abandon(void)
{
	disk_close_kept();
	if (dump.header && (char *)dump.header != extents[0].base)
		sys(munmap, dump.header, process.page_size);
	for (struct extent *extent = extents; extent < extents + extents_used; extent++)
		if (extent->base)
			sys(munmap, extent->base, extent->size);
	extents_used = 0;
	lock = (struct lock){0};
	file.extent = NULL;
	file.earlier_size = 0;
	dump.header = NULL;
	dump.previous_path[0] = '\0';
}

void dump_latest_paths(char paths[2][DUMP_PATH_MAX])
{
	lock_take(&lock);
	text_format(paths[0], DUMP_PATH_MAX, "%s", dump.previous_path);
	text_format(paths[1], DUMP_PATH_MAX, "%s", dump.path);
	lock_release(&lock);
}
