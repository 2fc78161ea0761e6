/* Reads the hash and symbol tables of loaded ELF objects. */
#include "common/base/dynamic.h"

#include <stdbool.h>
#include <string.h>

#define VERSION_HIDDEN 0x8000

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
	return a > b ? a - b : b - a;
}

/* The loader has added the bias already, unless the section is read-only, as the vDSO's is. The size of an
 * address does not tell which: gVisor links its vDSO at the top of memory, so that the bias wraps round. */
static void *locate(uintptr_t address, uintptr_t bias, const Elf64_Dyn *section)
{
	uintptr_t near = (uintptr_t)section;

	return (void *)(distance(address + bias, near) < distance(address, near) ? address + bias : address);
}

struct dynamic dynamic_open(uintptr_t bias, const Elf64_Dyn *section)
{
	struct dynamic object = {.bias = bias};

	for (const Elf64_Dyn *entry = section; entry && entry->d_tag != DT_NULL; entry++) {
		void *at = locate(entry->d_un.d_ptr, bias, section);

		if (entry->d_tag == DT_SYMTAB)
			object.symbols = at;
		else if (entry->d_tag == DT_STRTAB)
			object.names = at;
		else if (entry->d_tag == DT_GNU_HASH)
			object.gnu_hash = at;
		else if (entry->d_tag == DT_HASH)
			object.hash = at;
		else if (entry->d_tag == DT_VERSYM)
			object.versions = at;
	}
	return object;
}

static bool defines(const struct dynamic *object, uint32_t index, const char *name)
{
	const Elf64_Sym *symbol = &object->symbols[index];

	return symbol->st_shndx != SHN_UNDEF &&
	       !(object->versions && object->versions[index] & VERSION_HIDDEN) &&
	       strcmp(object->names + symbol->st_name, name) == 0;
}

static uint32_t find_by_gnu_hash(const struct dynamic *object, const char *name)
{
	const uint32_t *table = object->gnu_hash, *buckets = table + 4 + 2 * (size_t)table[2];
	const uint32_t *chain = buckets + table[0];
	uint32_t hash = 5381;

	for (const char *c = name; *c; c++)
		hash = hash * 33 + (uint8_t)*c;
	for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
		uint32_t entry = chain[index - table[1]];

		if ((entry | 1) == (hash | 1) && defines(object, index, name))
			return index;
		if (entry & 1)
			break;
	}
	return 0;
}

/* The old table is rare enough that only its symbol count is used. */
static uint32_t find_in_turn(const struct dynamic *object, const char *name)
{
	for (uint32_t index = 1; object->hash && index < object->hash[1]; index++)
		if (defines(object, index, name))
			return index;
	return 0;
}

const Elf64_Sym *dynamic_symbol(const struct dynamic *object, const char *name)
{
	if (!object->symbols || !object->names)
		return NULL;
	uint32_t index = object->gnu_hash ? find_by_gnu_hash(object, name) : find_in_turn(object, name);
	return index ? &object->symbols[index] : NULL;
}

void *dynamic_find_sized(const struct dynamic *object, const char *name, size_t *size)
{
	const Elf64_Sym *symbol = dynamic_symbol(object, name);

	if (!symbol || !symbol->st_value)
		return NULL;

	void *address = (void *)(object->bias + symbol->st_value);
	*size = symbol->st_size;
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(uint64_t))address)(0);
	return address;
}

void *dynamic_find(const struct dynamic *object, const char *name)
{
	return dynamic_find_sized(object, name, &(size_t){0});
}

const struct link_map *dynamic_self(void)
{
	const struct link_map *map = _r_debug.r_map;

	while (map && map->l_ld != _DYNAMIC)
		map = map->l_next;
	return map;
}

static void *find_between(const struct link_map *map, const struct link_map *end, const char *name)
{
	for (; map && map != end; map = map->l_next) {
		struct dynamic object = dynamic_open(map->l_addr, map->l_ld);
		void *address = dynamic_find(&object, name);

		if (address)
			return address;
		/* libc has all that is ever asked for, and what follows it may be unloaded under us. */
		if (dynamic_find(&object, "gnu_get_libc_version") && dynamic_find(&object, "pthread_create"))
			break;
	}
	return NULL;
}

void *dynamic_next(const char *name)
{
	const struct link_map *self = dynamic_self();
	void *address = self ? find_between(self->l_next, NULL, name) : NULL;

	return address ? address : find_between(_r_debug.r_map, self, name);
}

void *dynamic_thread_function(const char *name)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		struct dynamic object = dynamic_open(map->l_addr, map->l_ld);

		if (dynamic_find(&object,
		                 "pthread_getattr_default_np")) /* which nothing else stands in for */
			return dynamic_find(&object, name);
	}
	return NULL;
}
