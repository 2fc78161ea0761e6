/* Reads the kernel's small files and folders, with no heap. Failure is a negative errno. */
#ifndef SELFPROF_EVENT_KERNEL_FILES_H
#define SELFPROF_EVENT_KERNEL_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens a folder under /sys. */
int files_open_sys(const char *path);
/* Tests put a tree of their own in the place of /sys. */
void files_move_sys(const char *root);

/* Opens `folder`'s entry `name`, or one that is spelt the same. Never leaves the folder. */
int files_open_entry(int folder, const char *name);
/* Does nothing with a failure. */
void files_close(int fd);

/* Reads `fd`, which may be a failure, as trimmed text, and closes it. */
int files_take_text(int fd, char *text, size_t size);
int files_take_number(int fd, uint64_t *number);

struct files_listing {
	int folder;
	int at, end;
	char entries[1024] __attribute__((aligned(8)));
};

/* `folder` stays the caller's, and has one listing at a time. A failure lists as empty. */
void files_list(struct files_listing *listing, int folder);
/* NULL after the last. Skips names that begin with a dot. */
const char *files_next(struct files_listing *listing);

/* Steps through a list such as "0-7,32". False at its end, where `*text` is empty, or at a mistake. */
bool files_next_range(const char **text, uint64_t *first, uint64_t *last);

#endif
