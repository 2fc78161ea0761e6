/* Gives the time in which nothing ran to the waits that ended it. */
#ifndef SELFPROF_TOOL_LULLS_H
#define SELFPROF_TOOL_LULLS_H

#include "profile/elapsed.h"

#define NOTHING_RUNNING "[nothing running]"

/* Adds samples that cover the lulls: parts of waits, or else placeholders. */
void lulls_explain(struct profile *profile, struct timeshare *timeshare);

#endif
