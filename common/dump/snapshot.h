/* Copies a dump that may still be being written. Serves both the API and `selfprof ctl`. */
#ifndef SELFPROF_DUMP_SNAPSHOT_H
#define SELFPROF_DUMP_SNAPSHOT_H

/* These replace `to` whole or not at all, and return 0 or a negative errno. */
int snapshot_copy(const char *from, const char *to);
int snapshot_copy_open(int from, const char *to);

#endif
