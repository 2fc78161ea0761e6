/* The title that a process gives itself for `ps`, by writing over its arguments. */
#ifndef SELFPROF_CAPTURE_TITLE_H
#define SELFPROF_CAPTURE_TITLE_H

#include "common/dump/writer.h"

/* At the start, and not in a handler. */
void title_watch(int argc, char **argv, char **environment);

/* Writes the title, if there is one and the dump does not have it as the latest. Signals must be blocked. */
void title_record(struct writer *writer, uint64_t now);

#endif
