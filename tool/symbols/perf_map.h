/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#ifndef SELFPROF_SYMBOLS_PERF_MAP_H
#define SELFPROF_SYMBOLS_PERF_MAP_H

#include "symbols/locate.h"
#include "symbols/symtab.h"

struct perf_map;

/* Takes `text`, which has a NUL after its `size` bytes. Lines that are not `START SIZE NAME` are
 * skipped, and where two overlap the later holds. */
struct perf_map *perf_map_parse(char *text, size_t size);

/* The map that the dump's process wrote; NULL if there is none, and with a warning if what is there
 * is another process's. */
struct perf_map *perf_map_open(struct locator *locator, const struct symbols_dump_info *dump);
void perf_map_free(struct perf_map *map);

bool perf_map_find(const struct perf_map *map, uint64_t address, struct symtab_match *match);

#endif
