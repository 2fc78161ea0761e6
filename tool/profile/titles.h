/* The titles that processes gave themselves, over time. */
#ifndef SELFPROF_TOOL_TITLES_H
#define SELFPROF_TOOL_TITLES_H

#include "profile/profile.h"

/* Those of one image, in order of time. */
const struct process_title *titles_of(const struct profile *profile, uint32_t process, size_t *count);

/* The last one seen by then, or else the first; "" if it never had one. */
const char *title_at(const struct profile *profile, uint32_t process, uint64_t time_ns);

#endif
