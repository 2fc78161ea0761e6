/* The files that recorded processes run, each opened once. They stay open until the command ends, so that
 * sealing finds one that was replaced, or is in a container. */
#ifndef SELFPROF_TOOL_HELD_FILES_H
#define SELFPROF_TOOL_HELD_FILES_H

#include "common/dump/module_files.h"
#include "symbols/elf_file.h"

struct held_file {
	struct elf_file *elf;
	const uint8_t *bytes;
	size_t size;
	const char *own_path; /* by which this process can open it */
	GElf_Phdr *loads;
	size_t load_count;
	bool is_program, is_loader;
};

/* Before anything is recorded; and after a command is forked, since this takes over SIGBUS. */
void held_files_begin(void);

/* The file that a process has mapped from `path`, which is under `root` if the process has ended; or NULL. */
const struct held_file *held_file_find(pid_t pid, const char *root, const char *path, uint64_t inode,
                                       uint64_t start, uint64_t end);

/* The bytes that are loaded at an address of the file's own, or NULL. */
const uint8_t *held_file_bytes(const struct held_file *file, uint64_t address, size_t size, bool *writable);

#endif
