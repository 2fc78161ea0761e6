/* Finds a module's file and its debug files, and proves that each is the right one. */
#ifndef SELFPROF_SYMBOLS_LOCATE_H
#define SELFPROF_SYMBOLS_LOCATE_H

#include "symbols/elf_file.h"
#include "symbols/store.h"

struct locator {
	struct store *store;
	char *symfs;             /* or NULL */
	struct fetcher *fetcher; /* NULL where the network is not to be used */
	GPtrArray *spare_copies; /* stored paths of kept copies whose originals are still there */
};

struct build_identity {
	char *build_id; /* in hexadecimal; where it is NULL, the other two count */
	uint64_t size, mtime_ns;
};

/* Where else a module's file may be. Any of the strings may be NULL. */
struct whereabouts {
	const char *folder;     /* the dump's */
	const char *executable; /* the process's program, by the path that it was started with */
	uint32_t pid;           /* if the process may still be running here; or 0 */
};

/* Why locate_module found nothing. */
struct absence {
	const char *reason; /* a stored clause that starts with a path */
	bool differs;       /* there is a file, but it is another build */
};

struct elf_file *locate_module(struct locator *locator, const struct build_identity *identity,
                               const char *path, const struct whereabouts *where, struct absence *absence);
/* The separate debug file. Either of `build_id` and `module` may be NULL; `path` is the dump's. */
struct elf_file *locate_debug(struct locator *locator, const char *build_id, const struct elf_file *module,
                              const char *path);
/* The file that dwz moved shared DWARF into. Returns false if `debug` needs one that is not found. */
bool locate_shared(struct locator *locator, const struct elf_file *debug, struct elf_file **shared);
/* The .dwp package for the skeleton units in `debug`. Each unit in it carries its own proof. */
struct elf_file *locate_package(struct locator *locator, const struct elf_file *debug, const char *path);

bool has_dwarf(const struct elf_file *file);

#endif
