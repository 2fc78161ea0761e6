/* Where functions begin and end according to .eh_frame, which stripping leaves in place. */
#ifndef SELFPROF_SYMBOLS_BOUNDS_H
#define SELFPROF_SYMBOLS_BOUNDS_H

#include "symbols/elf_file.h"

/* A sorted table of ranges. A range's value is 1 for a signal trampoline, otherwise 0. */
GArray *bounds_read(const struct elf_file *file);

#endif
