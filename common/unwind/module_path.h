/* The path of a loaded object's file, and the process's mappings. Safe in a signal handler; signals must be
 * blocked. */
#ifndef SELFPROF_UNWIND_MODULE_PATH_H
#define SELFPROF_UNWIND_MODULE_PATH_H

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* A line of /proc/self/maps. */
struct maps_line {
	uintptr_t start, end;
	uint64_t offset;
	const char *path; /* within the line; "" if no file is mapped */
	int path_length;  /* less the kernel's mark on a deleted file */
	bool executable, deleted;
};

struct maps_line module_path_parse_mapping(const char *line);

/* `start` is where its ELF header is. The path is the one seen from outside any chroot that was reported. */
void module_path_find(uintptr_t start, const struct link_map *map, char path[PATH_MAX]);

/* The same for a path of `length` bytes that the kernel or the host has just given. */
void module_path_from_outside(const char *given, int length, char path[PATH_MAX]);

/* The way back: how this process can open such a path, or NULL if it lies outside its root. */
const char *module_path_from_inside(const char *path);

/* Bracket a chroot. */
void module_path_before_chroot(const char *folder);
void module_path_after_chroot(void);

#endif
