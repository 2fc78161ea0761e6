/* Leaves the process as the host believes it to be, for the length of a call that starts a program. */
#ifndef SELFPROF_LIFECYCLE_HANDOVER_H
#define SELFPROF_LIFECYCLE_HANDOVER_H

#include "common/base/lock.h"

struct handover {
	signal_mask mask;
	bool changed, ends_image;
};

/* `replaces` is for exec; otherwise the program starts in a child. */
struct handover handover_begin(bool replaces);

/* Keeps errno, and passes `result` through. */
long handover_end(const struct handover *handover, long result);

#endif
