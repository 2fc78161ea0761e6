/* Finds a module's file and its debug files, and proves that each is the right one. */
#ifndef SELFPROF_SYMBOLS_LOCATE_H
#define SELFPROF_SYMBOLS_LOCATE_H

#include "symbols/elf_file.h"
#include "symbols/store.h"

struct locator {
	struct store *store;
	char *symfs;             /* or NULL */
	struct fetcher *fetcher; /* NULL where the network is not to be used */
};

struct identity {
	char *build_id; /* in hexadecimal; where it is NULL, the other two count */
	uint64_t size, mtime_ns;
};

/* Why locate_module found nothing. */
struct absence {
	const char *reason; /* a stored clause that starts with a path */
	bool differs;       /* there is a file, but it is another build */
};

struct elf_file *locate_module(struct locator *locator, const struct identity *identity, const char *path,
                               struct absence *absence);
/* The separate debug file. Either of `build_id` and `module` may be NULL; `path` is the dump's. */
struct elf_file *locate_debug(struct locator *locator, const char *build_id, const struct elf_file *module,
                              const char *path);
/* The file that dwz moved shared DWARF into. Returns false if `debug` needs one that is not found. */
bool locate_shared(struct locator *locator, const struct elf_file *debug, struct elf_file **shared);

bool has_dwarf(const struct elf_file *file);

#endif
