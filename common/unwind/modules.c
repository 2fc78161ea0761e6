/* Describes a loaded object from its ELF headers, the first time an address is found in it. */
#include "common/unwind/modules.h"

#include <limits.h>

#include "common/base/lock.h"
#include "common/base/process.h"
#include "common/unwind/loaded.h"
#include "common/unwind/memory.h"
#include "common/unwind/module_path.h"
#include "common/unwind/tables.h"

#define FIRST_PAGE 4096
#define MOST_SEGMENTS 32
#define NOTE_GO_BUILD_ID 4
#define PATH_SPACE (MODULE_SLOTS * 96)
/* Slots are reused in a ring, well behind the newest, so that no walk in progress can still hold one. */
#define SLOTS_PER_EPOCH (MODULE_SLOTS / 2)

BULKY struct module modules[MODULE_SLOTS];
uint32_t modules_epoch, modules_added;

static struct lock adding;
static unsigned used; /* in this epoch's half of the table */
BULKY static char paths[2][PATH_SPACE / 2];
static size_t paths_used;

static unsigned first_slot(uint32_t epoch)
{
	return epoch % 2 * SLOTS_PER_EPOCH + 1;
}

static uint64_t name_hash(const struct link_map *map)
{
	return hash_bytes(map->l_name, strlen(map->l_name));
}

/* A library that is loaded again, at the same address, is the same module. */
static bool is_same(bool may_vanish, const struct module *module, const struct loaded_object *object)
{
	uint64_t identity;

	if (module->start != object->start)
		return false;
	if (module->permanent)
		return true;
	if (!module->identity_at)
		return module->identity == name_hash(object->map);
	if (may_vanish)
		return memory_copy(&identity, module->identity_at, sizeof identity) &&
		       identity == module->identity;
	return module->identity == *(const memory_any_word *)module->identity_at;
}

static void read_notes(const struct address_space *space, struct module *module, uintptr_t at, uintptr_t end,
                       size_t alignment)
{
	for (Elf64_Nhdr note; at + sizeof note <= end && space->copy(space, &note, at, sizeof note);) {
		uintptr_t content = round_up(at + sizeof note + note.n_namesz, alignment);

		module->has_go_note |=
			note.n_type == NOTE_GO_BUILD_ID && note.n_namesz == 4 && note.n_descsz > BUILD_ID_MAX;
		if (note.n_type == NT_GNU_BUILD_ID && !module->build_id_size && note.n_namesz == 4 &&
		    note.n_descsz <= BUILD_ID_MAX &&
		    space->copy(space, module->build_id, content, note.n_descsz)) {
			module->build_id_size = note.n_descsz;
			if (note.n_descsz >= sizeof module->identity &&
			    content + note.n_descsz <= module->start + FIRST_PAGE) {
				module->identity_at = content;
				memcpy(&module->identity, module->build_id, sizeof module->identity);
			}
		}
		at = round_up(content + note.n_descsz, alignment);
	}
}

static void open_eh_frame(const struct address_space *space, struct module *module, uintptr_t header,
                          const Elf64_Phdr *segments, int count)
{
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = module->bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
		    header - start < segment->p_filesz)
			eh_frame_open(space, &module->eh_frame, header, start, start + segment->p_filesz);
	}
}

/* The kernel, which maps the loader, does not reserve the gap after its code. With older linkers that is 2
 * MB, and other libraries land in it. */
static bool is_past_open_gap(const struct module *module, uintptr_t start)
{
	return module->is_loader && module->code_end && start > module->end + 2 * process.page_size;
}

bool modules_read_headers(const struct address_space *space, struct module *module)
{
	Elf64_Ehdr header = {0};
	Elf64_Phdr segments[MOST_SEGMENTS] = {0};

	if (!space->copy(space, &header, module->start, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	int count = (int)least(header.e_phnum, MOST_SEGMENTS);
	if (!space->copy(space, segments, module->start + header.e_phoff, count * sizeof *segments))
		return false;
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = module->bias + segment->p_vaddr, end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD && !is_past_open_gap(module, start))
			module->end = most(module->end, end);
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			module->code_start = module->code_end ? module->code_start : start;
			module->code_end = end;
		}
		if (segment->p_type == PT_NOTE)
			read_notes(space, module, start, end, segment->p_align == 8 ? 8 : 4);
		if (segment->p_type == PT_GNU_EH_FRAME)
			open_eh_frame(space, module, start, segments, count);
	}
	module->entry = module->bias + header.e_entry;
	return true;
}

static unsigned find_known(bool may_vanish, const struct loaded_object *object)
{
	unsigned first = first_slot(load_acquire(modules_epoch));

	for (unsigned index = first + load_acquire(used); index-- > first;)
		if (is_same(may_vanish, &modules[index], object))
			return index;
	return 0;
}

/* Only a host that loads thousands of libraries, or one library at thousands of addresses, gets here. */
static void start_epoch(void)
{
	store_release(used, 0);
	paths_used = 0;
	add_atomic(modules_epoch, 1);
}

static unsigned add(const struct loaded_object *object)
{
	struct module module = {
		.start = object->start,
		.bias = object->map->l_addr,
		.permanent = loaded_is_permanent(object->map),
		.identity = name_hash(object->map),
		.is_loader = process.loader && object->map->l_addr == process.loader,
	};

	if (!modules_read_headers(&own_memory, &module))
		return 0;
	module.is_program = module.entry == process.entry;
	if (used == SLOTS_PER_EPOCH - 1 || paths_used + PATH_MAX > sizeof paths[0])
		start_epoch();
	char *path = paths[modules_epoch % 2] + paths_used;
	module_path_find(module.start, object->map, path);
	paths_used += strlen(path) + 1;
	module.path = path;
	module.id = add_atomic(modules_added, 1);

	unsigned index = first_slot(modules_epoch) + used;
	tables_release(&modules[index]);
	modules[index] = module;
	store_release(used, used + 1);
	return index;
}

/* The loader's list names an object that is near the address, and may be half unloaded. */
static bool can_be_read(const struct loaded_object *object)
{
	char magic[SELFMAG];

	return loaded_lookup_is_cheap() || loaded_is_permanent(object->map) ||
	       memory_copy(magic, object->start, sizeof magic);
}

static unsigned find_permanent(uintptr_t address)
{
	unsigned first = first_slot(load_acquire(modules_epoch)), end = first + load_acquire(used);

	for (unsigned index = first; index < end; index++)
		if (modules[index].permanent && address >= modules[index].start &&
		    address < modules[index].end)
			return index;
	return 0;
}

static unsigned find_or_add(bool may_vanish, const struct loaded_object *object, uintptr_t address)
{
	unsigned index = find_known(may_vanish, object);

	if (!index) {
		lock_take(&adding);
		index = find_known(may_vanish, object);
		index = index ? index : add(object);
		lock_release(&adding);
	}
	return address < modules[index].end ? index : 0;
}

unsigned modules_find(uintptr_t address)
{
	struct loaded_object object;
	unsigned index = find_permanent(address);

	if (index || !loaded_find(address, &object) || !can_be_read(&object))
		return index;
	return find_or_add(false, &object, address);
}

static bool copy_name(char name[PATH_MAX], uintptr_t from)
{
	for (size_t done = 0, size; done < PATH_MAX - 1; done += size) {
		size = least(FIRST_PAGE - (from + done) % FIRST_PAGE, PATH_MAX - 1 - done);
		if (!memory_copy(name + done, from + done, size))
			return false;
		name[done + size] = '\0';
		if (strlen(name) < done + size)
			return true;
	}
	return false;
}

unsigned modules_find_while_unloading(uintptr_t address)
{
	struct loaded_object object, again;
	struct link_map map;
	char name[PATH_MAX];
	unsigned index = find_permanent(address);

	if (index || !loaded_find(address, &object))
		return index;
	if (!loaded_is_permanent(object.map)) {
		/* The loader's entry is copied, and believed if it had not been freed by then. */
		if (!memory_copy(&map, (uintptr_t)object.map, sizeof map) ||
		    !copy_name(name, (uintptr_t)map.l_name) || !loaded_find(address, &again) ||
		    again.map != object.map)
			return 0;
		map.l_name = name;
		object.map = &map;
	}
	return find_or_add(true, &object, address);
}

bool modules_still_hold(unsigned index, uintptr_t address)
{
	const struct module *module = &modules[index];
	struct loaded_object object;
	uint64_t identity = 0;

	if (loaded_lookup_is_cheap())
		return loaded_find(address, &object) ? index && is_same(false, module, &object) : !index;
	if (module->identity_at)
		return memory_copy(&identity, module->identity_at, sizeof identity) &&
		       identity == module->identity;
	/* Generated code seldom gives way to a library, and asking for each of its frames would cost too
	 * much. */
	return !index || modules_find(address) == index;
}

void modules_after_fork(void)
{
	adding = (struct lock){0};
}
