/* Names PLT stubs, which have no symbols, by the relocation of the GOT slot that each jumps through. */
#ifndef SELFPROF_SYMBOLS_PLT_H
#define SELFPROF_SYMBOLS_PLT_H

#include "symbols/symtab.h"

/* The stub that holds `address`, under the name of the function it leads to. */
bool plt_find(const struct elf_file *file, const struct symtab *table, uint64_t address,
              struct symtab_match *match);

#endif
