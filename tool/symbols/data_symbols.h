/* The variables in a module's ELF symbol tables. */
#ifndef SELFPROF_SYMBOLS_DATA_SYMBOLS_H
#define SELFPROF_SYMBOLS_DATA_SYMBOLS_H

#include "symbols/elf_file.h"

struct data_symbols;

/* Any of the files may be NULL. They must outlive the table. */
struct data_symbols *data_symbols_new(struct elf_file *const *files, size_t count);
void data_symbols_free(struct data_symbols *variables);

/* `name`, or `name+0xOFFSET` within it, to be freed; or NULL. */
char *data_symbols_describe(const struct data_symbols *variables, uint64_t address);

#endif
