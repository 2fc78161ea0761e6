/* Inlined frames and source lines from a file's DWARF, through libdw. */
#ifndef SELFPROF_SYMBOLS_DEBUG_INFO_H
#define SELFPROF_SYMBOLS_DEBUG_INFO_H

#include "symbols/locate.h"
#include "symbols/symtab.h"

struct debug_info;

/* `shared` is dwz's file, or NULL. All of these must outlive the result, which is NULL if the DWARF
 * cannot be read. */
struct debug_info *debug_info_open(struct locator *locator, struct elf_file *file, struct elf_file *shared,
                                   struct symtab *table, const char *module_path);
void debug_info_close(struct debug_info *info);

/* Fills in up to LOCATION_MAX_FRAMES frames, innermost first, and returns how many. The last has no
 * name where DWARF has only lines. `start` and `end` are set where it knows the function's. */
size_t debug_info_find(struct debug_info *info, uint64_t address, struct symbols_frame *frames,
                       uint64_t *start, uint64_t *end);

/* After debug_info_find: false if the address's unit has lost its split part, and so has only lines. */
bool debug_info_is_whole(struct debug_info *info, uint64_t address);

/* An array of struct symbols_frame: up to `most` different functions whose code is exactly this. */
GArray *debug_info_functions(struct debug_info *info, uint64_t start, uint64_t end, size_t most);

/* The function that is called by the instruction whose last byte is at `address`, if DWARF says. */
bool debug_info_callee(struct debug_info *info, uint64_t address, struct symbols_frame *callee);

#endif
