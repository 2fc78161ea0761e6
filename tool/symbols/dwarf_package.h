/* Takes units out of a .dwp package. */
#ifndef SELFPROF_SYMBOLS_DWARF_PACKAGE_H
#define SELFPROF_SYMBOLS_DWARF_PACKAGE_H

#include "symbols/elf_file.h"

/* A descriptor of a .dwo file in memory that holds the unit with that id; or -1. */
int dwarf_package_extract(const struct elf_file *package, uint64_t id);

#endif
