/* The programs that the host has started and the library cannot enter, so that a report can name them. */
#ifndef SELFPROF_CAPTURE_UNREACHED_H
#define SELFPROF_CAPTURE_UNREACHED_H

#include "common/dump/writer.h"

/* This only writes to memory, so the child of vfork may call it, and its parent tells the dump. */
void unreached_add(const char *path);

/* Writes those that are new. Signals must be blocked. */
void unreached_write(struct writer *writer);

#endif
