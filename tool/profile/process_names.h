/* Short names for processes, which keep what tells each from the others. */
#ifndef SELFPROF_TOOL_PROCESS_NAMES_H
#define SELFPROF_TOOL_PROCESS_NAMES_H

#include "profile/profile.h"

struct process_names *process_names_new(const struct profile *profile);
void process_names_free(struct process_names *names);

/* An image's title, or else its command: "cc1plus ... src/slow.cc ...". At most `width` columns; to be
 * freed. */
char *process_name(const struct process_names *names, uint32_t process, size_t width);

#endif
