/* Memory for threads' records: zeroed blocks of one size, each with a spare page below it. Takes no lock. */
#ifndef SELFPROF_CAPTURE_BLOCKS_H
#define SELFPROF_CAPTURE_BLOCKS_H

#include <stddef.h>

/* NULL on failure. */
char *blocks_take(size_t size);
void blocks_give_back(char *block, size_t size);

/* Takes the memory that blocks share out of the host's mlockall. */
void blocks_unlock_slabs(size_t size);

#endif
