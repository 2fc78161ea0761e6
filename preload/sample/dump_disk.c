/* Makes dump files, gives them blocks, and keeps hold of the current one whatever the host does to its
 * descriptors. */
#include "sample/dump_disk.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include "base/process.h"
#include "base/text.h"

/* The last of a disk is left to the host. */
#define DISK_RESERVE (16 << 20)
#define MOST_NAMESAKES 10000
/* They are kept on the stack, which is resident already. */
#define ZEROS 1024

struct identity {
	dev_t device;
	ino_t inode;
};

static struct identity current, kept_identity;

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

void disk_close_kept(void)
{
	int kept = swap_atomic(descriptors.kept[KEPT_DUMP], 0);

	if (kept && refers_to(kept, kept_identity))
		sys(close, kept);
}

static void keep(int fd, enum keep cost)
{
	if (!descriptors_are_shared())
		return;
	disk_close_kept();
	kept_identity = current;
	descriptors_keep(KEPT_DUMP, fd, cost);
}

void disk_adopt(int fd, enum keep cost)
{
	current = identity_of(fd);
	keep(fd, cost);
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
		keep(fd, cost);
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

uint64_t disk_room(int fd)
{
	struct statfs disk = {0};

	if (sys(fstatfs, fd, &disk) < 0 || !disk.f_blocks)
		return UINT64_MAX;
	return excess(disk.f_bavail * disk.f_bsize, least(DISK_RESERVE, disk.f_blocks * disk.f_bsize / 4));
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

int disk_create(char path[DUMP_PATH_MAX], const char *program, struct selfprof_dump_header *header)
{
	char zeros[ZEROS] = "";
	struct iovec pieces[1 + 65536 / sizeof zeros] = {{header, sizeof *header}};
	size_t count = 1;

	if (disk_file_size_limit() < process.page_size)
		return -EFBIG;
	int fd = create_file(path, dump.folder, program, header);
	if (fd == -EACCES) { /* after a change of user: see host/privileges.c */
		char folder[DUMP_PATH_MAX];

		text_format(folder, sizeof folder, "%s/uid-%u", dump.folder, (unsigned)sys(geteuid));
		fd = create_file(path, folder, program, header);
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
