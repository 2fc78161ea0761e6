/* The names of functions and source files in DWARF entries, each worked out once. */
#ifndef SELFPROF_SYMBOLS_DIE_NAMES_H
#define SELFPROF_SYMBOLS_DIE_NAMES_H

#include "symbols/die_attributes.h"
#include "symbols/store.h"
#include "symbols/symtab.h"
#include <elfutils/libdw.h>

struct die_names *die_names_new(struct store *store, struct symtab *table);
void die_names_free(struct die_names *names);

/* Sets all of `frame` but its file and line, from a function's or an inlined call's entry. */
void die_names_function(struct die_names *names, Dwarf_Die *die, struct symbols_frame *frame);
/* After die_names_function: says where a function begins, if its entry does not. */
void die_names_set_place(struct die_names *names, Dwarf_Die *die, const char *file, uint32_t line);
/* Before die_names_function: notes that this entry is a function's own code, which starts at `address`. */
void die_names_out_of_line(struct die_names *names, Dwarf_Die *die, uint64_t address);
/* A path from the line table of `unit`, joined to the unit's folder. NULL stays NULL. */
const char *die_names_path(struct die_names *names, Dwarf_Die *unit, const char *path);
/* The path that DW_AT_call_file or DW_AT_decl_file stands for, or NULL. */
const char *die_names_file(struct die_names *names, Dwarf_Die *die, unsigned attribute);

#endif
