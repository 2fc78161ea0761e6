/* Makes the run's folder, and tells a clean-up from a change in what the host's paths mean. */
#include "common/dump/folder.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/disk.h"
#include "common/dump/room.h"
#include "common/dump/snapshot.h"

static struct file_identity root;

int folder_make(const char *folder)
{
	char path[PATH_MAX];
	long result = sys(mkdirat, AT_FDCWD, folder, 0777);

	if (result == -ENOENT) {
		size_t length = text_format(path, sizeof path, "%s", folder);

		for (size_t i = 1; i <= length; i++) {
			if (folder[i] != '/' && folder[i])
				continue;
			path[i] = '\0';
			long made = sys(mkdirat, AT_FDCWD, path, 0777);
			result = made < 0 && made != -EEXIST && result != -ENOENT && result != -EEXIST &&
			                         result != 0
			                 ? result
			                 : made;
			path[i] = folder[i];
		}
	}
	return result == -EEXIST ? 0 : result == 0 ? 1 : (int)result;
}

bool folder_mark_full(const char *folder, uint64_t run_id)
{
	char path[DUMP_PATH_MAX];

	text_format(path, sizeof path, "%s/" FOLDER_FULL_MARK, folder, run_id);
	int fd = sys_open(path, O_RDWR | O_CREAT | O_EXCL, 0644);
	if (fd >= 0)
		sys(close, fd);
	return fd >= 0;
}

static struct file_identity root_now(void)
{
	struct stat status = {0};

	sys(newfstatat, AT_FDCWD, "/", &status, 0);
	return (struct file_identity){status.st_dev, status.st_ino};
}

void folder_note_root(void)
{
	root = root_now();
}

enum dump_place folder_find_dump(const char *path, bool pinned)
{
	long result = sys(newfstatat, AT_FDCWD, path, &(struct stat){0}, 0);

	if (result == 0)
		return DUMP_IN_PLACE;
	if (result != -ENOENT || !identities_match(root, root_now()))
		return DUMP_OUT_OF_REACH;
	/* In a mount namespace of its own, the host may have covered the folder. */
	return pinned && disk_kept_links() > 0 ? DUMP_OUT_OF_REACH : DUMP_REMOVED;
}

void folder_put_back(const char *folder, const char *path, uint64_t size)
{
	if (disk_kept_links() != 0)
		return;
	int fd = disk_borrow(path, KEEP_IF_FREE);
	if (fd >= 0 && disk_room(fd) >= size && folder_make(folder) >= 0)
		snapshot_copy_open(fd, path);
	disk_return(fd);
}
