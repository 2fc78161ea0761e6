/* Reads sysfs, tracefs and procfs through plain system calls. */
#include "common/event/kernel_files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/base/sys.h"
#include "common/event/spelling.h"

static const char *moved_sys;

void files_move_sys(const char *root)
{
	moved_sys = root;
}

int files_open_sys(const char *path)
{
	char whole[512];

	text_format(whole, sizeof(whole), "%s/%s", moved_sys ? moved_sys : "/sys", path);
	return sys_open(whole, O_RDONLY | O_DIRECTORY, 0);
}

int files_open_entry(int folder, const char *name)
{
	if (folder < 0)
		return folder;
	if (name[0] == '.' || strchr(name, '/'))
		return -ENOENT;

	int fd = (int)sys(openat, folder, name, O_RDONLY | O_CLOEXEC);
	struct files_listing listing;

	if (fd != -ENOENT)
		return fd == -ENAMETOOLONG || fd == -ENOTDIR ? -ENOENT : fd;
	files_list(&listing, folder);
	for (const char *entry; (entry = files_next(&listing));)
		if (spelling_same(entry, name))
			return (int)sys(openat, folder, entry, O_RDONLY | O_CLOEXEC);
	return -ENOENT;
}

void files_close(int fd)
{
	if (fd >= 0)
		sys(close, fd);
}

int files_take_text(int fd, char *text, size_t size)
{
	memset(text, 0, size);
	if (fd < 0)
		return fd;

	long length = sys(read, fd, text, size - 1);

	sys(close, fd);
	spelling_trim(text);
	return length < 0 ? (int)length : (size_t)length == size - 1 ? -E2BIG : 0;
}

int files_take_number(int fd, uint64_t *number)
{
	char text[32];
	int result = files_take_text(fd, text, sizeof(text));

	return result < 0 ? result : spelling_number(text, 10, number) ? 0 : -EINVAL;
}

void files_list(struct files_listing *listing, int folder)
{
	*listing = (struct files_listing){.folder = folder};
	if (folder >= 0)
		sys(lseek, folder, 0, SEEK_SET);
}

const char *files_next(struct files_listing *listing)
{
	while (listing->folder >= 0) {
		if (listing->at >= listing->end) {
			listing->at = 0;
			listing->end = (int)sys(getdents64, listing->folder, listing->entries,
			                        sizeof(listing->entries));
			if (listing->end <= 0)
				break;
		}

		const char *entry = &listing->entries[listing->at],
			   *name = entry + offsetof(struct dirent64, d_name);
		unsigned short length;

		memcpy(&length, entry + offsetof(struct dirent64, d_reclen), sizeof(length));
		listing->at += length;
		if (name[0] != '.')
			return name;
	}
	return NULL;
}

bool files_next_range(const char **text, uint64_t *first, uint64_t *last)
{
	const char *at = spelling_number(*text, 10, first);

	*last = *first;
	if (at && *at == '-')
		at = spelling_number(at + 1, 10, last);
	if (!at || *last < *first)
		return false;
	*text = at + (*at == ',');
	return true;
}
