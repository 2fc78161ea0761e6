/* Looks up symbols in loaded objects. Unlike dlsym it takes no lock and no memory, so it works in a
 * signal handler, in the child of vfork, and before the host's allocator is ready. */
#ifndef SELFPROF_BASE_DYNAMIC_H
#define SELFPROF_BASE_DYNAMIC_H

#include <link.h>
#include <stdint.h>

struct dynamic {
	uintptr_t bias;
	const Elf64_Sym *symbols;
	const char *names;
	const uint32_t *gnu_hash, *hash;
	const Elf64_Half *versions;
};

struct dynamic dynamic_open(uintptr_t bias, const Elf64_Dyn *section);

/* The default version of a symbol that the object defines, or NULL. */
void *dynamic_find(const struct dynamic *object, const char *name);

/* The same, with the size of what is there. */
void *dynamic_find_sized(const struct dynamic *object, const char *name, size_t *size);

/* Its entry in the object's table, or NULL. */
const Elf64_Sym *dynamic_symbol(const struct dynamic *object, const char *name);

/* The first definition after this library in load order, as with RTLD_NEXT; failing that, one before it. */
void *dynamic_next(const char *name);

/* libc's own definition of one of its thread functions, past any sanitizer's. */
void *dynamic_thread_function(const char *name);

/* This library's entry in the loader's list. */
const struct link_map *dynamic_self(void);

#endif
