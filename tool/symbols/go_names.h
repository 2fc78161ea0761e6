/* Names, lines and inlined frames from the tables that a Go program keeps for its own tracebacks. */
#ifndef SELFPROF_SYMBOLS_GO_NAMES_H
#define SELFPROF_SYMBOLS_GO_NAMES_H

#include "symbols/elf_file.h"
#include "symbols/store.h"

struct go_names;

/* NULL unless the file has the tables of Go 1.16 or later. The file must outlive the result, which is freed
 * with g_free. */
struct go_names *go_names_open(struct store *store, const struct elf_file *file);

/* As debug_info_find. Without `source`, only the real function's name is looked up. */
size_t go_names_find(const struct go_names *table, uint64_t address, bool source,
                     struct symbols_frame *frames, uint64_t *start, uint64_t *end);

#endif
