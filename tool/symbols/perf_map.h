/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#ifndef SELFPROF_SYMBOLS_PERF_MAP_H
#define SELFPROF_SYMBOLS_PERF_MAP_H

#include "symbols/symtab.h"

#define PERF_MAP_MAX_BYTES (1u << 30)

struct perf_map;

/* Takes `text`, which has a NUL after its `size` bytes. Lines that are not `START SIZE NAME` are
 * skipped, and where two overlap the later holds. */
struct perf_map *perf_map_parse(char *text, size_t size);

void perf_map_free(struct perf_map *map);

bool perf_map_find(const struct perf_map *map, uint64_t address, struct symtab_match *match);

#endif
