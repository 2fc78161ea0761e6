/* Finds the entries that -gsplit-dwarf left out of a program: in .dwo files, or in a .dwp package. */
#ifndef SELFPROF_SYMBOLS_SPLIT_UNITS_H
#define SELFPROF_SYMBOLS_SPLIT_UNITS_H

#include "symbols/locate.h"
#include <elfutils/libdw.h>

struct split_units;

/* `file` has the skeletons and must outlive the result. `module_path` is the dump's name for the module. */
struct split_units *split_units_new(struct locator *locator, struct elf_file *file, const char *module_path);
/* Only after dwarf_end. */
void split_units_free(struct split_units *units);

/* The entry that holds the unit's functions: `unit` itself unless it is a skeleton, and also, with a warning,
 * if the rest cannot be found. Once for each unit. */
Dwarf_Die split_units_entries(struct split_units *units, Dwarf_Die *unit);

bool split_units_is_skeleton(Dwarf_Die *unit);

#endif
