/* Makes dump files, gives them blocks, and keeps hold of the current one whatever the host does to its
 * descriptors. */
#include "common/dump/disk.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/room.h"

#define MOST_NAMESAKES 10000
/* They are kept on the stack, which is resident already. */
#define ZEROS 1024

static struct file_identity current, kept_identities[KEPT_FIRST_COUNTER];

static struct file_identity identity_of(int fd)
{
	struct stat status = {0};

	sys(fstat, fd, &status);
	return (struct file_identity){status.st_dev, status.st_ino};
}

static bool refers_to(int fd, struct file_identity wanted)
{
	return identities_match(identity_of(fd), wanted);
}

static long links_of(int slot, struct file_identity wanted)
{
	int fd = load_acquire(descriptors.kept[slot]);
	struct stat status = {0};

	return fd && sys(fstat, fd, &status) == 0 &&
	                       identities_match((struct file_identity){status.st_dev, status.st_ino}, wanted)
	               ? (long)status.st_nlink
	               : -1;
}

long disk_kept_links(void)
{
	return links_of(KEPT_DUMP, current);
}

void disk_close_kept(int slot)
{
	int kept = descriptors_are_shared() ? swap_atomic(descriptors.kept[slot], 0) : 0;

	if (kept && refers_to(kept, kept_identities[slot]))
		sys(close, kept);
}

void disk_swap_kept(void)
{
	if (!descriptors_are_shared())
		return;
	struct file_identity previous = kept_identities[KEPT_PREVIOUS_DUMP];

	kept_identities[KEPT_PREVIOUS_DUMP] = kept_identities[KEPT_DUMP];
	current = kept_identities[KEPT_DUMP] = previous;
	store_release(descriptors.kept[KEPT_DUMP],
	              swap_atomic(descriptors.kept[KEPT_PREVIOUS_DUMP], descriptors.kept[KEPT_DUMP]));
}

static void keep(int slot, int fd, struct file_identity identity, enum keep cost)
{
	if (!descriptors_are_shared())
		return;
	disk_close_kept(slot);
	kept_identities[slot] = identity;
	descriptors_keep(slot, fd, cost);
}

void disk_keep_previous(const char *path)
{
	int fd = sys_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);

	if (fd < 0)
		return;
	keep(KEPT_PREVIOUS_DUMP, fd, identity_of(fd), KEEP_ALWAYS);
	sys(close, fd);
}

void disk_adopt(int fd, enum keep cost)
{
	current = identity_of(fd);
	keep(KEPT_DUMP, fd, current, cost);
}

int disk_borrow(const char *path, enum keep cost)
{
	descriptors_visit();
	int fd = load_acquire(descriptors.kept[KEPT_DUMP]);
	if (fd && refers_to(fd, current))
		return fd;

	fd = sys_open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
	if (fd >= 0 && !refers_to(fd, current)) {
		sys(close, fd);
		return -ENOENT;
	}
	if (fd >= 0)
		keep(KEPT_DUMP, fd, current, cost);
	return fd;
}

void disk_return(int fd)
{
	if (fd >= 0 && (!fd || fd != load_relaxed(descriptors.kept[KEPT_DUMP])))
		sys(close, fd);
	descriptors_leave();
}

int disk_write_zeros(int fd, uint64_t offset, size_t size)
{
	char zeros[4 * ZEROS] = "";
	struct iovec pieces[LARGEST_EXTENT / sizeof zeros];
	size_t count = 0;

	for (size_t done = 0; done < size; done += sizeof zeros)
		pieces[count++] = (struct iovec){zeros, least(sizeof zeros, size - done)};
	long result = sys(pwritev, fd, pieces, count, offset, 0);
	return result == (long)size ? 0 : result < 0 ? (int)result : -ENOSPC;
}

uint64_t disk_file_size_limit(void)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	return limit.rlim_cur;
}

/* A process that execs itself, or has a namesake on another host, finds the plain name taken. */
static int create_file(char path[DUMP_PATH_MAX], const char *folder, const char *program,
                       const struct selfprof_dump_header *header)
{
	char number[16] = "", namesake[16] = "";
	int fd = -EEXIST;

	if (header->flags & (SELFPROF_DUMP_FLIGHT | SELFPROF_DUMP_ROTATES))
		text_format(number, sizeof number, ".%u", header->sequence);
	for (int i = 1; fd == -EEXIST && i < MOST_NAMESAKES;
	     text_format(namesake, sizeof namesake, "-%d", ++i)) {
		if (text_format(path, DUMP_PATH_MAX, "%s/%s-%d%s%s" SELFPROF_DUMP_SUFFIX, folder, program,
		                process.pid, namesake, number) == DUMP_PATH_MAX - 1)
			return -ENAMETOOLONG;
		fd = sys_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
	}
	return fd;
}

static int write_first_page(int fd, struct selfprof_dump_header *header)
{
	char zeros[ZEROS] = "";
	struct iovec pieces[1 + 65536 / sizeof zeros] = {{header, sizeof *header}};
	size_t count = 1;

	header->checksum = selfprof_dump_checksum(SELFPROF_CHECKSUM_START, header,
	                                          offsetof(struct selfprof_dump_header, checksum));
	for (size_t done = sizeof *header; done < process.page_size; done += pieces[count++].iov_len)
		pieces[count] = (struct iovec){zeros, least(sizeof zeros, process.page_size - done)};
	long result = sys(pwritev, fd, pieces, count, 0, 0);
	return result == (long)process.page_size ? 0 : result < 0 ? (int)result : -ENOSPC;
}

int disk_create(char path[DUMP_PATH_MAX], const char *folder, const char *program,
                struct selfprof_dump_header *header)
{
	if (disk_file_size_limit() < process.page_size)
		return -EFBIG;
	int fd = create_file(path, folder, program, header);
	if (fd == -EACCES) { /* after a change of user: see preload/overrides/privileges.c */
		char own[DUMP_PATH_MAX];

		text_format(own, sizeof own, "%s/uid-%u", folder, (unsigned)sys(geteuid));
		fd = create_file(path, own, program, header);
		fd = fd == -ENOENT ? -EACCES : fd;
	}
	if (fd < 0)
		return fd;

	sys(flock, fd, LOCK_EX | LOCK_NB);
	int error = disk_has_room_for(fd, process.page_size) ? write_first_page(fd, header) : -ENOSPC;
	if (error == 0)
		return fd;
	sys(close, fd);
	sys(unlinkat, AT_FDCWD, path, 0);
	return error;
}

/* A sealer takes this lock before it reads a dump, and may cut the file to its length afterwards. */
static long lock_against_sealers(int fd, short type)
{
	struct flock lock = {
		.l_type = type, .l_start = offsetof(struct selfprof_dump_header, seal_offset), .l_len = 1};

	return sys(fcntl, fd, F_OFD_SETLK, &lock);
}

int disk_begin_reuse(int slot)
{
	if (!descriptors_are_shared() ||
	    links_of(slot, slot == KEPT_DUMP ? current : kept_identities[slot]) <= 0)
		return -ENOENT;
	int fd = descriptors.kept[slot];
	return lock_against_sealers(fd, F_WRLCK) == -EAGAIN ? -EAGAIN : fd;
}

void disk_end_reuse(int fd)
{
	sys(flock, fd, LOCK_EX | LOCK_NB);
	lock_against_sealers(fd, F_UNLCK);
}

int disk_start_over(int fd, struct selfprof_dump_header *header)
{
	int error = write_first_page(fd, header);

	if (error == 0)
		sys(ftruncate, fd, process.page_size);
	return error;
}
