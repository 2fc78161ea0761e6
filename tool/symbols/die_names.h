/* The names of functions and source files in DWARF entries, each worked out once. */
#ifndef SELFPROF_SYMBOLS_DIE_NAMES_H
#define SELFPROF_SYMBOLS_DIE_NAMES_H

#include "symbols/store.h"
#include "symbols/symtab.h"
#include <elfutils/libdw.h>

/* An attribute of the entry or of those it completes; NULL or 0 if there is none. */
const char *die_string(Dwarf_Die *die, unsigned attribute);
uint64_t die_number(Dwarf_Die *die, unsigned attribute);

struct die_names *die_names_new(struct store *store, struct symtab *table);
void die_names_free(struct die_names *names);

/* Sets all of `frame` but its file and line, from a function's or an inlined call's entry. */
void die_names_function(struct die_names *names, Dwarf_Die *die, struct symbols_frame *frame);
/* A path from the line table of `unit`, joined to the unit's folder. NULL stays NULL. */
const char *die_names_path(struct die_names *names, Dwarf_Die *unit, const char *path);
/* The path that DW_AT_call_file or DW_AT_decl_file stands for, or NULL. */
const char *die_names_file(struct die_names *names, Dwarf_Die *die, unsigned attribute);

#endif
