/* A writer stores a record before the length that covers it, so each chunk's header is read before its
 * records; and read twice, since the kernel's copy is not atomic. */
#include "common/dump/snapshot.h"

#include <errno.h>
#include <limits.h>
#include <selfprof/dump.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/util.h"

static int read_steady(int fd, void *out, size_t size, uint64_t offset)
{
	char again[sizeof(struct selfprof_dump_header)];

	for (int tries = 0; tries < 100; tries++) {
		if (sys(pread64, fd, out, size, offset) != (long)size ||
		    sys(pread64, fd, again, size, offset) != (long)size)
			return -EIO;
		if (memcmp(out, again, size) == 0)
			break;
	}
	return 0;
}

static int write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	long result = sys(pwrite64, fd, bytes, size, offset);

	return result == (long)size ? 0 : result < 0 ? (int)result : -ENOSPC;
}

static int copy_range(int from, int to, uint64_t offset, uint64_t size)
{
	char buffer[4096];
	int error = 0;

	for (uint64_t done = 0, piece; done < size && error == 0; done += piece) {
		piece = least(size - done, sizeof buffer);
		error = sys(pread64, from, buffer, piece, offset + done) == (long)piece
		                ? write_at(to, buffer, piece, offset + done)
		                : -EIO;
	}
	return error;
}

static int copy_dump(int from, int to)
{
	struct selfprof_dump_header header = {0};
	struct selfprof_dump_chunk chunk = {0};
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
	uint64_t now = clock_now();
	int error = read_steady(from, &header, sizeof header, 0);

	if (error < 0 || memcmp(header.magic, SELFPROF_DUMP_MAGIC, sizeof header.magic) != 0 ||
	    header.header_size != sizeof header)
		return -EIO;
	sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	if (most(header.end_offset, header.seal_offset + header.seal_size) > limit.rlim_cur)
		return -EFBIG;
	for (uint64_t at = sizeof header; at < header.end_offset && error == 0; at += chunk.size) {
		if (read_steady(from, &chunk, sizeof chunk, at) < 0 || chunk.size < sizeof chunk + chunk.used)
			return -EIO;
		if ((error = write_at(to, &chunk, sizeof chunk, at)) == 0)
			error = copy_range(from, to, at + sizeof chunk, chunk.used);
	}
	if (error == 0 && (error = (int)sys(ftruncate, to, header.end_offset)) == 0)
		error = copy_range(from, to, header.seal_offset, header.seal_size);
	if (header.state == SELFPROF_DUMP_OPEN) {
		header.state = SELFPROF_DUMP_SNAPSHOT;
		header.last_ns = most(header.last_ns, now);
	}
	return error < 0 ? error : write_at(to, &header, sizeof header, 0);
}

int snapshot_copy_open(int from, const char *to)
{
	char partial[PATH_MAX];

	text_format(partial, sizeof partial, "%s.%d.part", to, sys_gettid());
	int fd = sys_open(partial, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd < 0)
		return fd;
	int error = copy_dump(from, fd);
	sys(close, fd);
	if (error == 0)
		error = (int)sys(renameat, AT_FDCWD, partial, AT_FDCWD, to);
	if (error < 0)
		sys(unlinkat, AT_FDCWD, partial, 0);
	return error;
}

int snapshot_copy(const char *from, const char *to)
{
	struct stat source = {0}, target = {0};
	int fd = sys_open(from, O_RDONLY, 0);

	if (fd < 0)
		return fd;
	/* Replacing the dump with its own copy would end the recording. */
	bool same = sys(fstat, fd, &source) == 0 && sys(newfstatat, AT_FDCWD, to, &target, 0) == 0 &&
	            source.st_dev == target.st_dev && source.st_ino == target.st_ino;
	int error = same ? -EEXIST : snapshot_copy_open(fd, to);
	sys(close, fd);
	return error;
}
