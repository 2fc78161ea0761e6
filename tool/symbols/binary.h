/* One build of a program or library: its files, and what they say about an address. */
#ifndef SELFPROF_SYMBOLS_BINARY_H
#define SELFPROF_SYMBOLS_BINARY_H

#include "symbols/locate.h"

struct binary;

/* `identity` is copied. */
struct binary *binary_new(struct locator *locator, const struct build_identity *identity, bool names_only);
void binary_free(struct binary *binary);

/* Looks for the files, unless they are open or this path and folder, both stored strings, have been tried.
 * Returns a number that grows whenever more is found, and is 0 while nothing has been. */
unsigned binary_open(struct binary *binary, const char *path, const struct whereabouts *where);

/* The module's own file; or NULL, and why. */
const struct elf_file *binary_file(const struct binary *binary);
const struct absence *binary_absence(const struct binary *binary);

/* NULL where not even the function's bounds are known. `label` names stripped code. */
const struct symbols_location *binary_lookup(struct binary *binary, const char *label, uint64_t address);

/* The linkage name, or else the name, of what the call that ends at `address` calls; or NULL. */
const char *binary_callee(struct binary *binary, uint64_t address);

/* The stored name of the variable at `address`, or NULL. */
const char *binary_variable(struct binary *binary, uint64_t address);

/* A stored `label+0xADDRESS`. */
const char *binary_address_name(struct store *store, const char *label, uint64_t address);

/* Whether the file is gone, and all that is left of it is what was loaded. */
bool binary_is_from_memory(const struct binary *binary);

#endif
