/* The kernel's account of the process's memory, against which a reader checks the sampled heap. */
#ifndef SELFPROF_SOURCES_HEAP_RESIDENT_H
#define SELFPROF_SOURCES_HEAP_RESIDENT_H

#include "capture/records.h"

/* All but `profilers`. False where there is no /proc. Signals must be blocked. */
bool resident_read(struct resident_size *size);

#endif
