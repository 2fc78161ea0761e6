/* Pairs the heap's samples with their releases, as the dumps of each process are read in order. */
#ifndef SELFPROF_TOOL_HEAP_LEDGER_H
#define SELFPROF_TOOL_HEAP_LEDGER_H

#include "profile/loading.h"

struct heap_ledger *heap_ledger_new(struct profile *profile);

/* A dump's samples, each as it is in the profile and in the dump; and then the rest of that dump. */
void heap_ledger_add(struct heap_ledger *ledger, const struct profile_sample *sample,
                     const struct dump_sample *raw, const struct dump_subject *subject);
void heap_ledger_end_dump(const struct merge *merge, const uint32_t *threads);

/* Once each process's end is known. Frees the ledger. */
void heap_ledger_finish(struct heap_ledger *ledger);

#endif
