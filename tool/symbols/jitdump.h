/* The names that a JIT compiler gives its code in a jitdump file, with the time from which each holds. */
#ifndef SELFPROF_SYMBOLS_JITDUMP_H
#define SELFPROF_SYMBOLS_JITDUMP_H

#include "symbols/store.h"

struct jitdump;

/* The code in the file that the dump's process had; NULL if `bytes` is no jitdump. They are borrowed until
 * jitdump_free. A file that is cut short gives what is whole in it. */
struct jitdump *jitdump_parse(const uint8_t *bytes, size_t size, const struct selfprof_dump_header *process);
void jitdump_free(struct jitdump *jit);

/* NULL if no code was ever there. Code that later took its place is in the location's `others`. */
const struct symbols_location *jitdump_find(const struct jitdump *jit, struct store *store, uint64_t address);

#endif
