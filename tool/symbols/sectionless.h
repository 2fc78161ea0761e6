/* Gives section headers to an ELF file that has none, such as one that was copied out of memory. */
#ifndef SELFPROF_SYMBOLS_SECTIONLESS_H
#define SELFPROF_SYMBOLS_SECTIONLESS_H

#include "symbols/elf_file.h"

/* Takes `file`, which may be NULL. If it has no sections, the result has them for its code, notes, dynamic
 * symbols and unwind data. */
struct elf_file *sectionless_complete(struct elf_file *file);

#endif
