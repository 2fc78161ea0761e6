/* Works out, from what a path of instructions does, the row that unwind data would have given. */
#ifndef SELFPROF_UNWIND_EFFECTS_H
#define SELFPROF_UNWIND_EFFECTS_H

#include "common/unwind/eh_frame.h"
#include "common/unwind/paths.h"

/* The row at the start of a path that ends in a return. `after_call` says that a call comes before the start.
 * Sets `doubtful` if the path may have run past a call that never returns, and into the next function. */
bool effects_row_from_exit(const struct path_search *path, bool after_call, struct cfi_row *row,
                           bool *doubtful);

/* The row at the end of a path that starts at a function's first instruction. */
bool effects_row_from_entry(const struct path_search *path, struct cfi_row *row);

#endif
