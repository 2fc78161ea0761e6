/* The stacks and labels of blocks that a later dump must be told of. Under the heap's lock. */
#ifndef SELFPROF_SOURCES_HEAP_ORIGINS_H
#define SELFPROF_SOURCES_HEAP_ORIGINS_H

#include "capture/capture.h"

/* A handle for a block's details; 0 if there is no room. It may change those of the blocks in the table. */
uint32_t heap_origin_keep(const struct captured_stack *stack);

/* The stack again, but for its memo. `labels` is room for its labels. */
struct captured_stack heap_origin_stack(uint32_t origin, struct labels *labels);

/* Saves the next block of this origin a second look-up in the same dump. */
void heap_origin_note_ids(uint32_t origin, struct stack_ids ids);

void heap_origins_after_fork(void);

#endif
