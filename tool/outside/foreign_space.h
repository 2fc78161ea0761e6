/* Another process's address space, for the unwinder: its modules, read from their files, and its stack, read
 * from a sample's copy. */
#ifndef SELFPROF_TOOL_FOREIGN_SPACE_H
#define SELFPROF_TOOL_FOREIGN_SPACE_H

#include "common/base/dynamic.h"
#include "common/dump/module_files.h"
#include "common/unwind/walk.h"
#include <glib.h>

/* An executable mapping. */
struct foreign_mapping {
	uint64_t start, size, offset, inode;
	const char *path; /* as the process sees it, without the mark of a deleted file */
};

/* What is known of a module beside its struct module. */
struct foreign_module {
	const char *path;
	struct file_stamp stamp;
	const struct held_file *file; /* or NULL */
};

struct stack_copy {
	const uint8_t *bytes;
	uintptr_t start;
	size_t size;
};

struct foreign_space;

/* A copy of `parent`'s modules, if that is not NULL. */
struct foreign_space *foreign_space_new(pid_t pid, const struct foreign_space *parent);
void foreign_space_free(struct foreign_space *space);

/* Its modules are forgotten, as after an exec. */
void foreign_space_reset(struct foreign_space *space);

void foreign_space_map(struct foreign_space *space, const struct foreign_mapping *mapping);
/* The same for every line of the process's map. */
void foreign_space_read_maps(struct foreign_space *space, pid_t tid);

/* Index 0 is for code in no file. An index is valid until the next change. */
unsigned foreign_space_count(const struct foreign_space *space);
struct module *foreign_space_module(const struct foreign_space *space, unsigned index);
const struct foreign_module *foreign_space_details(const struct foreign_space *space, unsigned index);
/* Its exported symbols, or none. */
struct dynamic foreign_space_symbols(const struct foreign_space *space, unsigned index);
/* The jitdump file that it has mapped, or NULL. */
const char *foreign_space_jitdump(const struct foreign_space *space);

/* Walks a thread's stack. With no copy, it reads the thread's own, and the thread must be blocked. */
void foreign_space_walk(struct foreign_space *space, pid_t tid, struct walk *walk,
                        const struct registers *registers, const struct stack_copy *copy);

#endif
