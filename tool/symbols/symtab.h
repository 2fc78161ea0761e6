/* The functions in a module's ELF symbol tables, with the best name for each among its aliases. */
#ifndef SELFPROF_SYMBOLS_SYMTAB_H
#define SELFPROF_SYMBOLS_SYMTAB_H

#include "symbols/elf_file.h"

struct symtab;

struct symtab_match {
	const char *name; /* as the table has it */
	uint64_t start, end;
};

struct symtab_alias {
	const char *name;
	uint8_t binding;
	bool outdated; /* a version kept for old programs, such as llseek */
};

/* Any of the files may be NULL. They must outlive the table. */
struct symtab *symtab_new(struct elf_file *const *files, size_t count, bool may_be_folded);
void symtab_free(struct symtab *table);

/* The symbol whose stated size covers `address`. */
bool symtab_find(const struct symtab *table, uint64_t address, struct symtab_match *match);
/* The last symbol at or before `address`, if it states no size. It is taken to end at the next symbol
 * or with its section, which is a guess unless symtab_is_whole. */
bool symtab_find_unsized(const struct symtab *table, uint64_t address, struct symtab_match *match);
/* Each struct symtab_alias with the match's bounds: its own first, then by name. */
GArray *symtab_aliases(const struct symtab *table, const struct symtab_match *match);
/* The source file of a local function, if the table has another of its name from elsewhere; or NULL. */
const char *symtab_file_of_namesake(struct symtab *table, const struct symtab_match *match);
/* Whether local functions are listed too. */
bool symtab_is_whole(const struct symtab *table);

/* The best alias of a C library's internal name, such as malloc for __libc_malloc; or `name`. */
const char *symtab_public_name(struct symtab *table, const char *name);

#endif
