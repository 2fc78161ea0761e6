/* How much of the program's memory the sampled heap is. */
#ifndef SELFPROF_TOOL_HEAP_TRUST_H
#define SELFPROF_TOOL_HEAP_TRUST_H

#include "profile/trust.h"

/* Appends to an array of struct trust_line. */
void heap_trust_add(GArray *lines, const struct profile *profile);

#endif
