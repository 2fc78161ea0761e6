/* Tells functions that were folded into one piece of code from mere aliases of one function. */
#ifndef SELFPROF_SYMBOLS_TWINS_H
#define SELFPROF_SYMBOLS_TWINS_H

#include "symbols/store.h"
#include "symbols/symtab.h"

/* What the file's linker may have done with identical code. gold keeps no symbol for a static function that
 * it folds, though it keeps the function's DWARF. */
enum folding { FOLDING_NONE, FOLDING_KEEPS_SYMBOLS, FOLDING_DROPS_LOCALS };
enum folding twins_folding(const struct elf_file *file);

/* The symbols of the different functions whose code is `match`, its own first; NULL if there is only the
 * one. */
GPtrArray *twins_find(const struct symtab *table, const struct symtab_match *match, bool folding_linker);

/* A stored name for code that could be any of the frames' functions. */
const char *twins_name(struct store *store, const struct symbols_frame *frames, size_t count);

#endif
