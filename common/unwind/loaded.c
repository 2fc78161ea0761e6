/* Finds loaded objects through _dl_find_object or, on older systems, the loader's list. */
#include "common/unwind/loaded.h"

#include "common/base/dynamic.h"
#include "common/base/process.h"
#include "common/unwind/memory.h"

#define MOST_OBJECTS 8192
#define UNLOAD_PATIENCE 50000

/* glibc's struct dl_find_object on 64-bit CPUs, which older headers lack. */
struct found_object {
	uint64_t flags;
	uintptr_t start, end;
	const struct link_map *map;
	uint64_t rest[8];
};

static int (*find_object)(uintptr_t address, struct found_object *result);
static uintptr_t program_start;
static int unloads, holds;
static __thread int own_unloads;

void loaded_init(bool by_list)
{
	find_object = by_list ? NULL : dynamic_next("_dl_find_object");
	/* A program linked at a fixed address has no bias to tell where it starts. */
	program_start = process.program_headers & ~(process.page_size - 1);
}

bool loaded_lookup_is_cheap(void)
{
	return find_object != NULL;
}

static uintptr_t start_of(const struct link_map *map, uintptr_t bias)
{
	return map == _r_debug.r_map && !bias ? program_start : bias;
}

/* The nearest object that starts below the address; the caller checks where it ends. Entries may be
 * freed while they are read, so they are copied rather than followed. */
static bool find_in_list(uintptr_t address, struct loaded_object *object)
{
	struct memory memory;
	uintptr_t map = (uintptr_t)_r_debug.r_map, bias;

	memory_start(&memory, &own_memory, (struct stack_range){0}, 0);
	*object = (struct loaded_object){0};
	for (int i = 0; map && i < MOST_OBJECTS; i++) {
		if (!memory_word(&memory, map + offsetof(struct link_map, l_addr), &bias))
			break;
		uintptr_t start = start_of((const struct link_map *)map, bias);
		if (start <= address && start > object->start)
			*object = (struct loaded_object){(const struct link_map *)map, start};
		if (!memory_word(&memory, map + offsetof(struct link_map, l_next), &map))
			break;
	}
	return object->map != NULL;
}

bool loaded_find(uintptr_t address, struct loaded_object *object)
{
	struct found_object found;

	if (!find_object)
		return find_in_list(address, object);
	if (find_object(address, &found) != 0)
		return false;
	/* For a program with gaps between its segments, glibc gives the one segment. */
	*object =
		(struct loaded_object){found.map, found.map == _r_debug.r_map ? program_start : found.start};
	return true;
}

/* dlopen appends to the list, and the loader itself is among the entries that the program starts with. */
bool loaded_is_permanent(const struct link_map *wanted)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		if (map == wanted)
			return true;
		if (map->l_addr == process.loader)
			break;
	}
	return false;
}

void loaded_unload_begin(void)
{
	own_unloads++;
	add_atomic(unloads, 1);
	for (int i = 0; i < UNLOAD_PATIENCE && load_ordered(holds) > 0 && process_is_ours(); i++)
		pause_briefly();
}

void loaded_unload_end(void)
{
	add_atomic(unloads, -1);
	own_unloads--;
}

bool loaded_hold(void)
{
	add_atomic(holds, 1);
	if (load_ordered(unloads) == 0)
		return true;
	loaded_release();
	return false;
}

void loaded_release(void)
{
	add_atomic(holds, -1);
}

void loaded_after_fork(void)
{
	holds = 0;
	unloads = own_unloads;
}
