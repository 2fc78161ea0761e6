/* What the program's own runtime means for its profile. */
#ifndef SELFPROF_LIFECYCLE_RUNTIME_H
#define SELFPROF_LIFECYCLE_RUNTIME_H

#include <stdbool.h>

/* Whether even its normal exit is a direct system call, which leaves the dump open. Go's is. */
bool runtime_exits_unseen(void);

#endif
