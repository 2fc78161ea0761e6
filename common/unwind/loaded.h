/* Asks the dynamic loader which object holds an address, without taking its lock. */
#ifndef SELFPROF_UNWIND_LOADED_H
#define SELFPROF_UNWIND_LOADED_H

#include <link.h>
#include <stdbool.h>

struct loaded_object {
	const struct link_map *map;
	uintptr_t start; /* where its ELF header is */
};

/* Not for a signal handler. `by_list` forces the way that glibc before 2.35 needs. */
void loaded_init(bool by_list);

/* Without _dl_find_object, a lookup makes system calls, and callers should remember the answer. */
bool loaded_lookup_is_cheap(void);

bool loaded_find(uintptr_t address, struct loaded_object *object);

/* Whether the object came with the program, and so is never unloaded. */
bool loaded_is_permanent(const struct link_map *map);

/* Brackets the host's dlclose. */
void loaded_unload_begin(void);
void loaded_unload_end(void);

/* A frame of the running thread keeps its code loaded. An address that may be stale or garbage does
 * not, so reading what it points into needs a hold. That is refused during a dlclose, and
 * own_space_unloading must be used instead. */
bool loaded_hold(void);
void loaded_release(void);

void loaded_after_fork(void);

#endif
