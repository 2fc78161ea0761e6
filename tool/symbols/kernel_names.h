/* The running kernel's functions, from /proc/kallsyms. */
#ifndef SELFPROF_SYMBOLS_KERNEL_NAMES_H
#define SELFPROF_SYMBOLS_KERNEL_NAMES_H

#include "symbols/perf_map.h"

/* `boot_id` is the kernel module's build id, in hexadecimal. NULL, with a clause on why, if that boot's names
 * are not to be had. */
struct perf_map *kernel_names_read(const char *boot_id, const char **why_not);

#endif
