/* How much of a disk a profile may take. The last of it is left to the host. Safe in a signal handler. */
#ifndef SELFPROF_DUMP_ROOM_H
#define SELFPROF_DUMP_ROOM_H

#include <stdbool.h>
#include <stdint.h>

/* In bytes, on the disk of that open file. */
uint64_t disk_room(int fd);

/* Whether a file that was just made may stay, with its inode and `size` bytes. */
bool disk_has_room_for(int fd, uint64_t size);

/* Whether the reserve is half of that folder's disk. */
bool disk_is_small(const char *folder);

#endif
