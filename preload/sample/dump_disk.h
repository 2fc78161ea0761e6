/* The dump as a file on a disk, for dump_file.c, which holds its lock around all of these. */
#ifndef SELFPROF_SAMPLE_DUMP_DISK_H
#define SELFPROF_SAMPLE_DUMP_DISK_H

#include "base/descriptors.h"
#include "sample/dump_file.h"

/* The most that a file grows by at once. */
#define LARGEST_EXTENT (128 << 10)

/* Returns a descriptor for a new, locked file of one page, which holds `header`; or a negative errno. */
int disk_create(char path[DUMP_PATH_MAX], const char *program, struct selfprof_dump_header *header);

/* Makes that file the current one. The caller closes `fd`. */
void disk_adopt(int fd, enum keep cost);
void disk_close_kept(void);

/* The kept descriptor, unless the host has closed or replaced it behind libc's back; or a new one; or a
 * negative errno. Whichever it is goes back to disk_return. */
int disk_borrow(const char *path, enum keep cost);
void disk_return(int fd);

uint64_t disk_file_size_limit(void);
uint64_t disk_room(int fd);

/* A store to a mapped page with no block behind it would be a SIGBUS on a full disk. */
int disk_write_zeros(int fd, uint64_t offset, size_t size);

#endif
