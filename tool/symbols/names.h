/* Turns linker names into the names that people wrote. */
#ifndef SELFPROF_SYMBOLS_NAMES_H
#define SELFPROF_SYMBOLS_NAMES_H

#include <stdbool.h>

/* No name or path that leaves tool/symbols is longer. */
#define NAME_MAX_BYTES 16384

/* Drops a symbol's version, glibc's __GI_ and the suffixes of compiler clones. Go's names have dots
 * of their own, so they lose less. The caller frees the result. */
char *name_undecorated(const char *symbol, bool go);

/* C++ or Rust without parameters and hashes; any other name as it is. The caller frees the result. */
char *name_demangled(const char *linkage);

#endif
