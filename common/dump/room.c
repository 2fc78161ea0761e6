/* Leaves the host a reserve of blocks and one of inodes: half of a small disk, and a fixed amount of any
 * other. */
#include "common/dump/room.h"

#include <sys/statfs.h>

#include "common/base/sys.h"
#include "common/base/util.h"

#define RESERVED_BYTES (64 << 20)
#define RESERVED_INODES 4096

/* A file system with no such limit gives a total of 0. */
static uint64_t beyond_reserve(uint64_t available, uint64_t total, uint64_t reserve)
{
	return total ? excess(available, least(reserve, total / 2)) : UINT64_MAX;
}

static uint64_t spare_bytes(const struct statfs *disk)
{
	return beyond_reserve(disk->f_bavail * disk->f_bsize, disk->f_blocks * disk->f_bsize, RESERVED_BYTES);
}

uint64_t disk_room(int fd)
{
	struct statfs disk = {0};

	sys(fstatfs, fd, &disk);
	return spare_bytes(&disk);
}

bool disk_has_room_for(int fd, uint64_t size)
{
	struct statfs disk = {0};

	sys(fstatfs, fd, &disk);
	return spare_bytes(&disk) >= size && beyond_reserve(disk.f_ffree, disk.f_files, RESERVED_INODES);
}

bool disk_is_small(const char *folder)
{
	struct statfs disk = {0};

	sys(statfs, folder, &disk);
	return disk.f_blocks && disk.f_blocks * disk.f_bsize / 2 <= RESERVED_BYTES;
}
