/* The names of one dump's native frames. */
#ifndef SELFPROF_SYMBOLS_DUMP_NAMES_H
#define SELFPROF_SYMBOLS_DUMP_NAMES_H

#include "dump/dump.h"
#include "symbols/symbols.h"

struct dump_names;

/* `dump` must outlive the result. */
struct dump_names *dump_names_open(struct symbols *symbols, const struct dump *dump);
void dump_names_close(struct dump_names *names);

struct symbols_module *dump_names_module(struct dump_names *names, const struct dump_frame *frame);

/* The module whose data holds an address, and the offset there; or NULL. */
struct symbols_module *dump_names_module_at(struct dump_names *names, uint64_t address, uint64_t *offset);

/* Where the frame was in a sample taken at `time_ns`. Sets `*timed` if another time could give another
 * answer, and otherwise leaves it be. */
const struct symbols_location *dump_names_find(struct dump_names *names, const struct dump_frame *frame,
                                               uint64_t time_ns, bool *timed);

/* NULL if the dump does not say which kernel its frames are of. */
struct symbols_module *dump_names_kernel(const struct dump_names *names);

#endif
