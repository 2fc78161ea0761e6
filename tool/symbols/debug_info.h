/* Inlined frames and source lines from a file's DWARF, through libdw. */
#ifndef SELFPROF_SYMBOLS_DEBUG_INFO_H
#define SELFPROF_SYMBOLS_DEBUG_INFO_H

#include "symbols/store.h"
#include "symbols/symtab.h"

struct debug_info;

/* `shared` is dwz's file, or NULL. All of these must outlive the result, which is NULL if the DWARF
 * cannot be read. */
struct debug_info *debug_info_open(struct store *store, struct elf_file *file, struct elf_file *shared,
                                   struct symtab *table);
void debug_info_close(struct debug_info *info);

/* Fills in up to LOCATION_MAX_FRAMES frames, innermost first, and returns how many. The last has no
 * name where DWARF has only lines. `start` and `end` are set where it knows the function's. */
size_t debug_info_find(struct debug_info *info, uint64_t address, struct symbols_frame *frames,
                       uint64_t *start, uint64_t *end);

#endif
