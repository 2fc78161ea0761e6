/* Describes a loaded object from its ELF headers, the first time an address is found in it. */
#include "unwind/modules.h"

#include <limits.h>

#include "base/descriptors.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/text.h"
#include "unwind/loaded.h"
#include "unwind/memory.h"

#define FIRST_PAGE 4096
#define MOST_SEGMENTS 32
#define PATH_SPACE (MODULE_SLOTS * 96)
/* Slots are reused in a ring, well behind the newest, so that no walk in progress can still hold one. */
#define SLOTS_PER_EPOCH (MODULE_SLOTS / 2)

BULKY struct module modules[MODULE_SLOTS];
uint32_t modules_epoch;

static struct lock adding;
static unsigned used; /* in this epoch's half of the table */
BULKY static char paths[2][PATH_SPACE / 2];
static size_t paths_used;
static uint32_t last_id;

static unsigned first_slot(uint32_t epoch)
{
	return epoch % 2 * SLOTS_PER_EPOCH + 1;
}

static uint64_t name_hash(const struct link_map *map)
{
	return hash_bytes(map->l_name, strlen(map->l_name));
}

/* A library that is loaded again, at the same address, is the same module. */
static bool is_same(const struct module *module, const struct loaded_object *object)
{
	if (module->start != object->start)
		return false;
	if (module->permanent)
		return true;
	if (!module->identity_at)
		return module->identity == name_hash(object->map);
	return module->identity == *(const memory_any_word *)module->identity_at;
}

static void read_build_id(struct module *module, uintptr_t at, uintptr_t end, size_t alignment)
{
	for (Elf64_Nhdr note; at + sizeof note <= end && memory_copy(&note, at, sizeof note);) {
		uintptr_t content = round_up(at + sizeof note + note.n_namesz, alignment);

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && note.n_descsz <= BUILD_ID_MAX &&
		    memory_copy(module->build_id, content, note.n_descsz)) {
			module->build_id_size = note.n_descsz;
			if (note.n_descsz >= sizeof module->identity &&
			    content + note.n_descsz <= module->start + FIRST_PAGE) {
				module->identity_at = content;
				memcpy(&module->identity, module->build_id, sizeof module->identity);
			}
			return;
		}
		at = round_up(content + note.n_descsz, alignment);
	}
}

static void open_eh_frame(struct module *module, uintptr_t header, const Elf64_Phdr *segments, int count)
{
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = module->bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
		    header - start < segment->p_filesz)
			eh_frame_open(&module->eh_frame, header, start, start + segment->p_filesz);
	}
}

/* The kernel, which maps the loader, does not reserve the gap after its code. With older linkers that is 2
 * MB, and other libraries land in it. */
static bool is_past_open_gap(const struct module *module, uintptr_t start)
{
	return module->bias == process.loader && module->code_end &&
	       start > module->end + 2 * process.page_size;
}

static bool read_headers(struct module *module)
{
	Elf64_Ehdr header = {0};
	Elf64_Phdr segments[MOST_SEGMENTS] = {0};

	if (!memory_copy(&header, module->start, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	int count = (int)least(header.e_phnum, MOST_SEGMENTS);
	if (!memory_copy(segments, module->start + header.e_phoff, count * sizeof *segments))
		return false;
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = module->bias + segment->p_vaddr, end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD && !is_past_open_gap(module, start))
			module->end = most(module->end, end);
		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_X)) == (PF_R | PF_X) &&
		    segment->p_memsz > module->code_end - module->code_start) {
			module->code_start = start;
			module->code_end = end;
		}
		if (segment->p_type == PT_NOTE && !module->build_id_size)
			read_build_id(module, start, end, segment->p_align == 8 ? 8 : 4);
		if (segment->p_type == PT_GNU_EH_FRAME)
			open_eh_frame(module, start, segments, count);
	}
	return true;
}

struct mapping_search {
	uintptr_t address;
	char *path;
};

static bool take_mapping(const char *line, void *context)
{
	struct mapping_search *search = context;
	uintptr_t start = text_take_number(&line, 16), end = text_take_number(&line, 16);

	if (search->address < start || search->address >= end)
		return false;
	while (*line && *line != '/')
		line++;
	size_t length = text_format(search->path, PATH_MAX, "%s", line), tail = strlen(" (deleted)");
	if (length > tail && strcmp(search->path + length - tail, " (deleted)") == 0)
		search->path[length - tail] = '\0';
	return true;
}

/* The loader has no name for the program, and a relative one for a library opened that way. */
static void find_path(const struct module *module, const struct link_map *map, char path[PATH_MAX])
{
	const char *name = map == _r_debug.r_map ? process.started_as : map->l_name;
	struct mapping_search search = {module->start, path};

	if (module->start == process.vdso) {
		text_format(path, PATH_MAX, "[vdso]");
		return;
	}
	if (map->l_name[0] != '/' && descriptors_read_lines("/proc/self/maps", take_mapping, &search) &&
	    path[0])
		return;
	long length = name[0] == '/' ? 0 : sys(getcwd, path, PATH_MAX - 1);
	if (length > 0)
		path[length - 1] = '/';
	else
		length = 0;
	text_format(path + length, PATH_MAX - length, "%s", name);
}

static unsigned find_known(const struct loaded_object *object)
{
	unsigned first = first_slot(load_acquire(modules_epoch));

	for (unsigned index = first + load_acquire(used); index-- > first;)
		if (is_same(&modules[index], object))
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
	};

	if (!read_headers(&module))
		return 0;
	if (used == SLOTS_PER_EPOCH - 1 || paths_used + PATH_MAX > sizeof paths[0])
		start_epoch();
	char *path = paths[modules_epoch % 2] + paths_used;
	find_path(&module, object->map, path);
	paths_used += strlen(path) + 1;
	module.path = path;
	module.id = ++last_id;

	unsigned index = first_slot(modules_epoch) + used;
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

unsigned modules_find(uintptr_t address)
{
	struct loaded_object object;
	unsigned first = first_slot(load_acquire(modules_epoch)), end = first + load_acquire(used);

	for (unsigned index = first; index < end; index++)
		if (modules[index].permanent && address >= modules[index].start &&
		    address < modules[index].end)
			return index;
	if (!loaded_find(address, &object) || !can_be_read(&object))
		return 0;

	unsigned index = find_known(&object);
	if (!index) {
		lock_take(&adding);
		index = find_known(&object);
		index = index ? index : add(&object);
		lock_release(&adding);
	}
	return address < modules[index].end ? index : 0;
}

bool modules_still_hold(unsigned index, uintptr_t address)
{
	const struct module *module = &modules[index];
	struct loaded_object object;
	uint64_t identity = 0;

	if (loaded_lookup_is_cheap())
		return loaded_find(address, &object) ? index && is_same(module, &object) : !index;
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
