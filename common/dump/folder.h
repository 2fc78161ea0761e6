/* The run's folder, which can be deleted or put out of reach while the host runs. Safe in a signal handler.
 */
#ifndef SELFPROF_DUMP_FOLDER_H
#define SELFPROF_DUMP_FOLDER_H

#include <stdbool.h>
#include <stdint.h>

/* An empty file there, named for the run's id, says that processes were left out for want of room. */
#define FOLDER_FULL_MARK ".disk-full-%lx"

/* With its parents. Returns 1 if it was missing, 0 if not, or a negative errno. */
int folder_make(const char *folder);

/* Returns whether this call was the one that made the mark. */
bool folder_mark_full(const char *folder, uint64_t run_id);

enum dump_place {
	DUMP_IN_PLACE,
	DUMP_REMOVED,      /* deleted or moved, so the folder may be made again */
	DUMP_OUT_OF_REACH, /* its path is forbidden, or means another place by now, as in a chroot */
};

/* What became of the current dump's path since the first of these. `pinned` is as for dump_pin. */
void folder_note_root(void);
enum dump_place folder_find_dump(const char *path, bool pinned);

/* For a dump that has ended: if it was deleted meanwhile, writes it again from its kept descriptor. */
void folder_put_back(const char *folder, const char *path, uint64_t size);

#endif
