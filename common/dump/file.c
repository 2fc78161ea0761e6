/* The dump is written through shared mappings, so that it is whole however the process ends. Each
 * mapping (an extent) covers blocks that were written beforehand, and lasts while a writer has a chunk in it.
 */
#include "common/dump/file.h"

#include <errno.h>

#include "common/base/descriptors.h"
#include "common/base/lock.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/disk.h"
#include "common/dump/folder.h"
#include "common/dump/room.h"

#define MOST_EXTENTS 4096
#define RETRY_AFTER (250 * MILLISECOND)
#define LONGEST_RESTATING SECOND

struct extent {
	char *base; /* NULL where the slot is free */
	uint32_t size, users, generation;
};

struct open_dump dump;

static struct lock lock;
BULKY static struct extent extents[MOST_EXTENTS];
static size_t extents_used;
static struct {
	struct extent *extent; /* the one at the end of the file */
	uint64_t size, earlier_size, retry_at;
	uint64_t due_at;                         /* of the next rotation by time, but for restating */
	uint64_t restating_until, restated_size; /* the second is what that took beyond half of keep_bytes */
	uint64_t check_at;                       /* see dump_check_place */
	bool pinned, is_full;                    /* the second is for a flight recorder */
	unsigned restaters_left;
	const char *program;
	struct dump_limits limits;
} file;

static bool is_flight_recorder(void)
{
	return file.limits.keep_bytes || file.limits.keep_ns;
}

static uint64_t rotation_interval(void)
{
	return file.limits.rotate_ns ? file.limits.rotate_ns : file.limits.keep_ns;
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

	char *base =
		sys_map(sys_address_apart(size), size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, file.size);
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
	const struct dump_limits *limits = &file.limits;
	uint64_t allowed = limits->max_size ? excess(limits->max_size, file.earlier_size) : UINT64_MAX;
	/* Without a kept descriptor, each growth needs one of the host's, so grow seldom. */
	size_t size =
		descriptors.kept[KEPT_DUMP] ? least(most(file.size, needed), LARGEST_EXTENT) : LARGEST_EXTENT;
	enum selfprof_dump_stop stop = SELFPROF_STOP_MAX_SIZE;
	uint64_t now = clock_now();

	if (now < file.retry_at)
		return false;
	if (is_flight_recorder())
		allowed = limits->keep_bytes && now >= file.restating_until
		                  ? limits->keep_bytes + file.restated_size
		                  : most(allowed / 2, limits->keep_bytes);
	size = least(round_up(size, process.page_size),
	             excess(allowed, file.size) & ~(process.page_size - 1));
	if (size < needed && is_flight_recorder()) {
		file.is_full = true;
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
	header->throttles = 0;
}

static void adopt(const char *path, char *first_page)
{
	file.size = process.page_size;
	file.is_full = false;
	file.retry_at = file.restating_until = file.restated_size = 0;
	file.extent = new_extent(first_page, process.page_size);
	text_format(dump.path, DUMP_PATH_MAX, "%s", path);
}

static char *map_first_page(void *at, int fd)
{
	return sys_map(at, process.page_size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd,
	               0);
}

static char *map_first_page_apart(int fd)
{
	return sys_map(sys_address_apart(process.page_size), process.page_size, PROT_READ | PROT_WRITE,
	               MAP_SHARED, fd, 0);
}

int dump_open(const char *program, const struct selfprof_dump_header *model, struct dump_limits limits)
{
	struct selfprof_dump_header header = *model;
	char path[DUMP_PATH_MAX];

	file.limits = limits;
	bool rotates = rotation_interval() || is_flight_recorder();
	memcpy(header.magic, SELFPROF_DUMP_MAGIC, sizeof header.magic);
	header.version = SELFPROF_DUMP_VERSION;
	header.header_size = sizeof header;
	header.machine = ARCH_MACHINE;
	header.sequence = 0;
	header.flags |= is_flight_recorder() ? SELFPROF_DUMP_FLIGHT : rotates ? SELFPROF_DUMP_ROTATES : 0;
	stamp(&header, header.image_start_ns);
	file.program = program;

	int fd = disk_create(path, dump.folder, file.program, &header);
	if (fd < 0)
		return fd;
	char *page = map_first_page(NULL, fd),
	     *header_page = page && rotates ? map_first_page(NULL, fd) : page;
	if (header_page) {
		dump.generation++;
		dump.header = (void *)header_page;
		store_relaxed(dump.header->state, header.state); /* a read first would take two page faults */
		dump.finished = false;
		dump.rotate_at = file.due_at =
			rotation_interval() ? header.start_ns + rotation_interval() : UINT64_MAX;
		file.check_at = rotates ? header.start_ns + RETRY_AFTER : UINT64_MAX;
		file.pinned = false;
		if (rotates)
			folder_note_root();
		adopt(path, page);
		disk_adopt(fd, KEEP_STARTING);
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

/* Idle threads still hold chunks of it. Their mappings would keep its blocks on the disk, or let them write
 * into what the file holds next. */
static void forget_chunks(uint32_t generation)
{
	for (struct extent *extent = extents; extent < extents + extents_used; extent++)
		if (extent->base && extent->generation == generation)
			sys_map(extent->base, extent->size, PROT_READ | PROT_WRITE,
			        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* Returns whether it is gone. */
static bool delete_previous(void)
{
	long result = dump.previous_path[0] ? sys(unlinkat, AT_FDCWD, dump.previous_path, 0) : 0;

	forget_chunks(dump.generation - 1);
	if (result < 0 && result != -ENOENT)
		return false;
	dump.previous_path[0] = '\0';
	disk_close_kept(KEPT_PREVIOUS_DUMP);
	return true;
}

static struct selfprof_dump_header next_header(uint64_t now)
{
	struct selfprof_dump_header next = *dump.header;

	next.sequence++;
	stamp(&next, now);
	return next;
}

/* `page` is the next dump's first. */
static void end_as_rotated(char *page, uint64_t now)
{
	trim();
	file.earlier_size += is_flight_recorder() ? 0 : dump.header->end_offset;
	dump.header->last_ns = most(dump.header->last_ns, now);
	swap_atomic(dump.header->state, SELFPROF_DUMP_ROTATED);
	/* `selfprof ctl` writes, then looks at the state: either it is seen here or it tries again. */
	((struct selfprof_dump_header *)page)->control = load_ordered(dump.header->control);
	text_format(dump.previous_path, DUMP_PATH_MAX, "%s", dump.path);
}

static void go_on_in(int fd, const char *path, char *page)
{
	map_first_page(dump.header, fd);
	leave_last_extent();
	store_release(dump.generation, dump.generation + 1);
	adopt(path, page);
}

static int start_new_file(uint64_t now)
{
	struct selfprof_dump_header next = next_header(now);
	char path[DUMP_PATH_MAX], *page;
	int fd = disk_create(path, dump.folder, file.program, &next);

	if (fd < 0)
		return fd;
	if ((page = map_first_page_apart(fd))) {
		end_as_rotated(page, now);
		go_on_in(fd, path, page);
		if (is_flight_recorder())
			disk_swap_kept();
		disk_adopt(fd, file.pinned && is_flight_recorder() ? KEEP_ALWAYS : KEEP_IF_FREE);
	} else {
		sys(unlinkat, AT_FDCWD, path, 0);
	}
	sys(close, fd);
	return page ? 0 : -ENOMEM;
}

/* A flight recorder that cannot replace its files writes the next dump over the previous one or, failing
 * that, over the current one. Returns 0 or a negative errno. */
static int reuse_file(int slot, uint64_t now)
{
	struct selfprof_dump_header next = next_header(now);
	bool previous = slot == KEPT_PREVIOUS_DUMP;
	int fd = disk_begin_reuse(slot);
	char path[DUMP_PATH_MAX];

	if (fd < 0)
		return fd;
	char *page = map_first_page_apart(fd);
	if (page)
		forget_chunks(dump.generation - previous);
	int error = page ? disk_start_over(fd, &next) : -ENOMEM;
	if (error == 0) {
		text_format(path, sizeof path, "%s", previous ? dump.previous_path : dump.path);
		if (previous) {
			end_as_rotated(page, now);
			disk_swap_kept();
		} else {
			store_relaxed(dump.hindrance, HINDRANCE_ONE_FILE);
		}
		go_on_in(fd, path, page);
	} else if (page) {
		sys(munmap, page, process.page_size);
	}
	disk_end_reuse(fd);
	return error;
}

static bool start_next_dump(uint64_t now)
{
	enum dump_place place = folder_find_dump(dump.path, file.pinned);
	bool flight = is_flight_recorder();
	int error;

	if (flight && (place == DUMP_OUT_OF_REACH || !delete_previous()) &&
	    (error = reuse_file(KEPT_PREVIOUS_DUMP, now)) != -ENOENT)
		return error == 0;
	if (place == DUMP_REMOVED)
		folder_make(dump.folder);
	error = place == DUMP_OUT_OF_REACH ? -EACCES : start_new_file(now);
	if (flight && !dump.previous_path[0] && (error == -EACCES || error == -EPERM))
		error = reuse_file(KEPT_DUMP, now);
	if (error < 0 && file.is_full)
		dump.header->stop = SELFPROF_STOP_NO_NEXT_DUMP;
	else if (error < 0)
		store_relaxed(dump.hindrance, HINDRANCE_NO_ROTATION);
	return error == 0;
}

bool dump_rotate(uint64_t now)
{
	uint64_t interval = rotation_interval();
	bool rotated = false;

	lock_take(&lock);
	now = most(now, load_relaxed(dump.header->last_ns)); /* the caller may have waited for the lock */
	if (now >= dump.rotate_at && !dump.finished) {
		uint64_t due = dump.rotate_at ? dump.rotate_at : now;
		uint64_t missed = interval ? (now - due) / interval : 0;
		bool full = file.limits.max_size &&
		            file.earlier_size + file.size + process.page_size > file.limits.max_size;

		descriptors_visit();
		rotated = (is_flight_recorder() || !full) && start_next_dump(now);
		/* After an idle stretch, all that the last dump holds is too old to keep. */
		if (rotated && missed && is_flight_recorder() && !file.pinned)
			delete_previous();
		descriptors_leave();
		if (!rotated && file.limits.keep_bytes)
			file.retry_at = now + RETRY_AFTER;
		if (rotated && (file.restaters_left = file.limits.restaters))
			file.restating_until = now + LONGEST_RESTATING;
		file.due_at = interval ? due + (missed + 1) * interval : UINT64_MAX;
		store_relaxed(dump.rotate_at, most(file.due_at, file.restating_until));
	}
	lock_release(&lock);
	return rotated;
}

void dump_check_place(uint64_t now)
{
	if (now < load_relaxed(file.check_at))
		return;
	lock_take(&lock);
	store_relaxed(file.check_at, now + RETRY_AFTER);
	if (folder_find_dump(dump.path, file.pinned) == DUMP_REMOVED)
		store_relaxed(dump.rotate_at, 0);
	lock_release(&lock);
}

void dump_end_restating(uint32_t generation)
{
	lock_take(&lock);
	if (generation == dump.generation && file.restating_until && --file.restaters_left == 0) {
		file.restating_until = 0;
		file.restated_size =
			round_up(excess(file.size, file.limits.keep_bytes / 2), process.page_size);
		if (dump.rotate_at)
			store_relaxed(dump.rotate_at, most(file.due_at, clock_now()));
	}
	lock_release(&lock);
}

void dump_pin(void)
{
	lock_take(&lock);
	int fd = disk_borrow(dump.path, KEEP_ALWAYS);
	if (is_flight_recorder() && dump.previous_path[0])
		disk_keep_previous(dump.previous_path);
	else if (is_flight_recorder() && folder_find_dump(dump.path, file.pinned) != DUMP_OUT_OF_REACH)
		store_relaxed(dump.rotate_at, 0);
	file.pinned = true;
	disk_return(fd);
	lock_release(&lock);
}

void dump_close(void)
{
	lock_take(&lock);
	dump.finished = true;
	trim();
	lock_release(&lock);
}

void dump_put_back(void)
{
	lock_take(&lock);
	folder_put_back(dump.folder, dump.path, dump.header->end_offset);
	lock_release(&lock);
}

void dump_abandon(void)
{
	disk_close_kept(KEPT_DUMP);
	disk_close_kept(KEPT_PREVIOUS_DUMP);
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
	dump.hindrance = HINDRANCE_NONE;
	dump.previous_path[0] = '\0';
}

void dump_latest_paths(char paths[2][DUMP_PATH_MAX])
{
	lock_take(&lock);
	text_format(paths[0], DUMP_PATH_MAX, "%s", dump.previous_path);
	text_format(paths[1], DUMP_PATH_MAX, "%s", dump.path);
	lock_release(&lock);
}
