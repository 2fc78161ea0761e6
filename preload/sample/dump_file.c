/* The dump is written through shared mappings, so that it is whole however the process ends. Each
 * mapping (an extent) covers blocks that were written beforehand, and lasts while a writer has a chunk in it.
 */
#include "sample/dump_file.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include "base/descriptors.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/text.h"
#include "sample/config.h"

#define LARGEST_EXTENT (128 << 10)
#define MOST_EXTENTS 4096
/* The last of a disk is left to the host. */
#define DISK_RESERVE (16 << 20)
#define RETRY_AFTER (250 * MILLISECOND)
#define MOST_NAMESAKES 10000

struct extent {
	char *base; /* NULL where the slot is free */
	uint32_t size, users, generation;
};

struct identity {
	dev_t device;
	ino_t inode;
};

struct dump dump;

BULKY static char zeros[4096];
static struct lock lock;
BULKY static struct extent extents[MOST_EXTENTS];
static size_t extents_used;
static struct {
	struct extent *extent; /* the one at the end of the file */
	uint64_t size, earlier_size, retry_at;
	struct identity identity, kept_identity;
	char program[64];
} file;

static bool is_flight_recorder(void)
{
	return config.settings.keep.bytes || config.settings.keep.nanoseconds;
}

static uint64_t rotation_interval(void)
{
	return config.settings.rotate ? config.settings.rotate : config.settings.keep.nanoseconds;
}

static struct identity identity_of(int fd)
{
	struct stat status = {0};

	sys(fstat, fd, &status);
	return (struct identity){status.st_dev, status.st_ino};
}

static bool refers_to(int fd, struct identity wanted)
{
	struct identity found = identity_of(fd);

	return found.inode == wanted.inode && found.device == wanted.device;
}

static void close_kept(void)
{
	int kept = swap_atomic(descriptors.kept[KEPT_DUMP], 0);

	if (kept && refers_to(kept, file.kept_identity))
		sys(close, kept);
}

static void keep(int fd, enum keep cost)
{
	if (!descriptors_are_shared())
		return;
	close_kept();
	file.kept_identity = file.identity;
	descriptors_keep(KEPT_DUMP, fd, cost);
}

/* The kept descriptor, unless the host has closed or replaced it behind libc's back; or a new one. */
static int borrow_descriptor(enum keep cost)
{
	descriptors_visit();
	int fd = load_acquire(descriptors.kept[KEPT_DUMP]);
	if (fd && refers_to(fd, file.identity))
		return fd;

	fd = sys_open(dump.path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
	if (fd >= 0 && !refers_to(fd, file.identity)) {
		sys(close, fd);
		return -ENOENT;
	}
	if (fd >= 0)
		keep(fd, cost);
	return fd;
}

static void return_descriptor(int fd)
{
	if (fd >= 0 && (!fd || fd != load_relaxed(descriptors.kept[KEPT_DUMP])))
		sys(close, fd);
	descriptors_leave();
}

/* A store to a page with no block behind it would be a SIGBUS on a full disk. */
static int write_zeros(int fd, uint64_t offset, size_t size)
{
	struct iovec pieces[LARGEST_EXTENT / sizeof zeros];
	size_t count = 0;

	for (size_t done = 0; done < size; done += sizeof zeros)
		pieces[count++] = (struct iovec){zeros, least(sizeof zeros, size - done)};
	long result = sys(pwritev, fd, pieces, count, offset, 0);
	return result == (long)size ? 0 : result < 0 ? (int)result : -ENOSPC;
}

static uint64_t file_size_limit(void)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	return limit.rlim_cur;
}

static uint64_t disk_room(int fd)
{
	struct statfs disk = {0};

	if (sys(fstatfs, fd, &disk) < 0 || !disk.f_blocks)
		return UINT64_MAX;
	return excess(disk.f_bavail * disk.f_bsize, least(DISK_RESERVE, disk.f_blocks * disk.f_bsize / 4));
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

	if ((size = least(size, excess(file_size_limit(), file.size) & whole_pages)) < needed)
		return SELFPROF_STOP_FILE_LIMIT;
	if ((size = least(size, disk_room(fd) & whole_pages)) < needed ||
	    write_zeros(fd, file.size, size) < 0)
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
		int fd = borrow_descriptor(KEEP_IF_FREE);

		stop = fd < 0 ? SELFPROF_STOP_NO_DESCRIPTOR : grow_by(fd, size, needed);
		return_descriptor(fd);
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

/* A process that execs itself, or has a namesake on another host, finds the plain name taken. */
static int create_file(char path[DUMP_PATH_MAX], const char *folder, uint32_t sequence)
{
	char number[16] = "", namesake[16] = "";
	int fd = -EEXIST;

	if (rotation_interval() || is_flight_recorder())
		text_format(number, sizeof number, ".%u", sequence);
	for (int i = 1; fd == -EEXIST && i < MOST_NAMESAKES;
	     text_format(namesake, sizeof namesake, "-%d", ++i)) {
		if (text_format(path, DUMP_PATH_MAX, "%s/%s-%d%s%s" SELFPROF_DUMP_SUFFIX, folder,
		                file.program, process.pid, namesake, number) == DUMP_PATH_MAX - 1)
			return -ENAMETOOLONG;
		fd = sys_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
	}
	return fd;
}

/* Returns a descriptor for a new file of one page, which holds `header`. */
static int create_dump(char path[DUMP_PATH_MAX], struct selfprof_dump_header *header)
{
	struct iovec pieces[1 + 65536 / 4096] = {{header, sizeof *header}};
	size_t count = 1;

	if (file_size_limit() < process.page_size)
		return -EFBIG;
	int fd = create_file(path, dump.folder, header->sequence);
	if (fd == -EACCES) { /* after a change of user: see host/privileges.c */
		char folder[DUMP_PATH_MAX];

		text_format(folder, sizeof folder, "%s/uid-%u", dump.folder, (unsigned)sys(geteuid));
		fd = create_file(path, folder, header->sequence);
		fd = fd == -ENOENT ? -EACCES : fd;
	}
	if (fd < 0)
		return fd;

	header->checksum = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, header,
	                                          offsetof(struct selfprof_dump_header, checksum));
	for (size_t done = sizeof *header; done < process.page_size; done += pieces[count++].iov_len)
		pieces[count] = (struct iovec){zeros, least(sizeof zeros, process.page_size - done)};
	sys(flock, fd, LOCK_EX | LOCK_NB);
	long result = sys(pwritev, fd, pieces, count, 0, 0);
	if (result == (long)process.page_size)
		return fd;
	sys(close, fd);
	sys(unlinkat, AT_FDCWD, path, 0);
	return result < 0 ? (int)result : -ENOSPC;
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
	file.identity = identity_of(fd);
	file.size = process.page_size;
	file.retry_at = 0;
	file.extent = new_extent(first_page, process.page_size);
	text_format(dump.path, DUMP_PATH_MAX, "%s", path);
	keep(fd, cost);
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
	text_format(file.program, sizeof file.program, "%s", program);

	int fd = create_dump(path, &header);
	if (fd < 0)
		return fd;
	char *page = map_first_page(NULL, fd),
	     *header_page = page && rotates ? map_first_page(NULL, fd) : page;
	if (header_page) {
		dump.generation++;
		dump.header = (void *)header_page;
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
	int fd = borrow_descriptor(KEEP_IF_FREE);
	if (fd >= 0)
		sys(ftruncate, fd, dump.header->end_offset);
	return_descriptor(fd);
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
	int fd = create_dump(path, &next);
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
	return_descriptor(borrow_descriptor(KEEP_ALWAYS));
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
	close_kept();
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
