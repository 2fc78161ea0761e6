/* Finds and reads the source files that debug data names. */
#ifndef SELFPROF_TOOL_SOURCE_FILES_H
#define SELFPROF_TOOL_SOURCE_FILES_H

#include "symbols/symbols.h"

struct source_file {
	char *path;  /* where it was found; NULL if it was not */
	bool edited; /* perhaps: it is newer than the code */
	uint32_t line_count;
	char **lines;
	char *text;
};

struct source_files;

/* `folders` (NULL-terminated) and `symfs` may be NULL, and are borrowed. */
struct source_files *sources_new(char *const *folders, const char *symfs);
void sources_free(struct source_files *sources);

/* Never NULL. `built_ns` is when the module was built, or a time after that. */
const struct source_file *sources_get(struct source_files *sources, struct symbols_module *module,
                                      const char *path, uint64_t built_ns);

/* A line as safe text, with its tabs expanded; "" if the file has no such line. To be freed. */
char *source_line(const struct source_file *source, uint32_t line);

#endif
