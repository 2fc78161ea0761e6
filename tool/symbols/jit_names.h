/* Names code that is in no file, from what its runtime wrote: a jitdump or a perf map. */
#ifndef SELFPROF_SYMBOLS_JIT_NAMES_H
#define SELFPROF_SYMBOLS_JIT_NAMES_H

#include "symbols/locate.h"

struct jit_names;

/* Files that are another process's are left out, with a warning. Never NULL. */
struct jit_names *jit_names_open(struct locator *locator, const struct symbols_dump_info *dump);
void jit_names_free(struct jit_names *names);

const struct symbols_location *jit_names_find(struct jit_names *names, uint64_t address);

#endif
