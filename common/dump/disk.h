/* The dump as a file on a disk, for file.c, which holds its lock around all of these. */
#ifndef SELFPROF_DUMP_DISK_H
#define SELFPROF_DUMP_DISK_H

#include <sys/types.h>

#include "common/base/descriptors.h"
#include "common/dump/file.h"

/* The most that a file grows by at once. */
#define LARGEST_EXTENT (128 << 10)

struct file_identity {
	dev_t device;
	ino_t inode;
};

static inline bool identities_match(struct file_identity one, struct file_identity other)
{
	return one.inode == other.inode && one.device == other.device;
}

/* Returns a descriptor for a new, locked file of one page, which holds `header`; or a negative errno. */
int disk_create(char path[DUMP_PATH_MAX], const char *folder, const char *program,
                struct selfprof_dump_header *header);

/* Makes that file the current one. The caller closes `fd`. */
void disk_adopt(int fd, enum keep cost);

/* The slots are KEPT_DUMP and, in a flight recorder, KEPT_PREVIOUS_DUMP. */
void disk_close_kept(int slot);
void disk_swap_kept(void);
void disk_keep_previous(const char *path);

/* How many names the current file has, or -1 if no descriptor is kept for it. */
long disk_kept_links(void);

/* The slot's descriptor, with the file locked against sealers until disk_end_reuse; or a negative errno. */
int disk_begin_reuse(int slot);
void disk_end_reuse(int fd);

/* Empties such a file but for `header`. Its first page can stay mapped. */
int disk_start_over(int fd, struct selfprof_dump_header *header);

/* The kept descriptor, unless the host has closed or replaced it behind libc's back; or a new one; or a
 * negative errno. Whichever it is goes back to disk_return. */
int disk_borrow(const char *path, enum keep cost);
void disk_return(int fd);

uint64_t disk_file_size_limit(void);

/* A store to a mapped page with no block behind it would be a SIGBUS on a full disk. */
int disk_write_zeros(int fd, uint64_t offset, size_t size);

#endif
