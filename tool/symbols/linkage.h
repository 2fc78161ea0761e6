/* Turns linker names into the names that people wrote. */
#ifndef SELFPROF_SYMBOLS_LINKAGE_H
#define SELFPROF_SYMBOLS_LINKAGE_H

#include <stdbool.h>

/* No name or path that leaves tool/symbols is longer. */
#define NAME_MAX_BYTES 16384

/* Drops a symbol's version, glibc's __GI_ and the suffixes of compiler clones. Go's names have dots
 * of their own, so they lose less. The caller frees the result. */
char *name_undecorated(const char *symbol, bool go);

/* C++ or Rust without parameters and hashes; any other name as it is. The caller frees the result. */
char *name_demangled(const char *linkage);

bool name_is_mangled(const char *linkage);

/* The hash that ends one of Rust's older names, within `linkage`; or NULL. */
const char *name_rust_hash(const char *linkage);

/* Whether it is the name of a C++ function that means the same in every file of a program. */
bool name_is_global_cplusplus(const char *linkage);

/* What name_demangled leaves off a C++ name, such as `(long) const`; or NULL. The caller frees the result. */
char *name_parameters(const char *linkage);

#endif
