/* Only the section headers say where .debug_frame is, or an .eh_frame with no header, and they are not
 * loaded. The file is read rather than mapped, since it may be cut short at any time. */
#include "common/unwind/tables.h"

#include "common/base/descriptors.h"
#include "common/base/process.h"

#define MOST_SEGMENTS 32
#define LARGEST_SECTION (64 << 20)
#define SECTIONS_AT_ONCE 32

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[MOST_SEGMENTS];
	int count;
};

struct wanted_sections {
	Elf64_Shdr eh_frame, debug_frame;
	bool is_go;
};

static const struct other_tables none;

static bool read_image(const struct address_space *space, const struct module *module, struct image *image)
{
	if (!space->copy(space, &image->header, module->start, sizeof image->header))
		return false;
	image->count = (int)least(image->header.e_phnum, MOST_SEGMENTS);
	return space->copy(space, image->segments, module->start + image->header.e_phoff,
	                   image->count * sizeof *image->segments);
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return sys(pread64, fd, to, size, offset) == (long)size;
}

/* The path may lead to another build by now. The first bytes hold the headers, and as a rule the build id. */
static bool is_loaded_file(const struct address_space *space, const struct module *module, int fd)
{
	uint8_t loaded[1024], stored[sizeof loaded];
	size_t size =
		module->identity_at
			? least(module->identity_at - module->start + sizeof module->identity, sizeof loaded)
			: sizeof(Elf64_Ehdr) + 4 * sizeof(Elf64_Phdr);

	return space->copy(space, loaded, module->start, size) && read_at(fd, stored, size, 0) &&
	       memcmp(loaded, stored, size) == 0;
}

static void find_sections(int fd, const Elf64_Ehdr *header, struct wanted_sections *wanted)
{
	Elf64_Shdr sections[SECTIONS_AT_ONCE] = {0}, names = {0};
	char text[2048] = "";

	if (!read_at(fd, &names, sizeof names, header->e_shoff + header->e_shstrndx * sizeof names) ||
	    !read_at(fd, text, least(names.sh_size, sizeof text - 1), names.sh_offset))
		return;
	for (size_t first = 0; first < least(header->e_shnum, sizeof text); first += SECTIONS_AT_ONCE) {
		size_t count = least(header->e_shnum - first, SECTIONS_AT_ONCE);

		if (!read_at(fd, sections, count * sizeof *sections,
		             header->e_shoff + first * sizeof *sections))
			return;
		for (const Elf64_Shdr *section = sections; section < sections + count; section++) {
			const char *name = text + least(section->sh_name, sizeof text - 1);

			if (section->sh_type == SHT_NOBITS || section->sh_flags & SHF_COMPRESSED ||
			    section->sh_size > LARGEST_SECTION)
				continue;
			if (strcmp(name, ".eh_frame") == 0)
				wanted->eh_frame = *section;
			if (strcmp(name, ".debug_frame") == 0)
				wanted->debug_frame = *section;
			wanted->is_go |= strcmp(name, ".go.buildinfo") == 0;
		}
	}
}

static bool is_loaded(const struct image *image, const Elf64_Shdr *section)
{
	for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->count; segment++)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
		    section->sh_size <= segment->p_filesz &&
		    section->sh_addr - segment->p_vaddr <= segment->p_filesz - section->sh_size)
			return true;
	return false;
}

static struct other_tables *build(const struct address_space *space, const struct module *module,
                                  const struct image *image, int fd)
{
	struct wanted_sections wanted = {.is_go = module->has_go_note};
	struct go_table go = {0};

	if (fd >= 0 && is_loaded_file(space, module, fd))
		find_sections(fd, &image->header, &wanted);
	if (wanted.is_go)
		go_table_open(space, &go, module->bias, image->segments, image->count);
	size_t eh_size =
		module->eh_frame.count || !is_loaded(image, &wanted.eh_frame) ? 0 : wanted.eh_frame.sh_size;
	size_t debug_size = go.count ? 0 : wanted.debug_frame.sh_size;
	if (!go.count && !eh_size && !debug_size)
		return NULL;

	size_t size = sizeof(struct other_tables) + eh_frame_index_room(eh_size) +
	              eh_frame_index_room(debug_size) + debug_size;
	struct other_tables *tables = sys_map_zeros_apart(size);
	if (!tables)
		return NULL;
	uintptr_t eh_start = module->bias + wanted.eh_frame.sh_addr, eh_index = (uintptr_t)(tables + 1);
	uintptr_t debug_index = eh_index + eh_frame_index_room(eh_size),
		  debug_start = debug_index + eh_frame_index_room(debug_size);
	tables->size = size;
	tables->go = go;
	tables->eh_frame = (struct eh_frame){.start = eh_start,
	                                     .end = eh_start + eh_size,
	                                     .index = eh_index,
	                                     .code_base = eh_start,
	                                     .entry_base = eh_start};
	eh_frame_make_index(space, &tables->eh_frame, module->start, module->end);
	if (debug_size && read_at(fd, (void *)debug_start, debug_size, wanted.debug_frame.sh_offset)) {
		tables->debug_frame = (struct eh_frame){.start = debug_start,
		                                        .end = debug_start + debug_size,
		                                        .index = debug_index,
		                                        .code_base = module->start,
		                                        .entry_base = debug_start,
		                                        .bias = module->bias,
		                                        .is_debug = true};
		eh_frame_make_index(space, &tables->debug_frame, module->start + 1, module->end);
	}
	return tables;
}

static void discard(const struct other_tables *tables)
{
	if (tables && tables->size)
		sys(munmap, tables, tables->size);
}

/* Threads that get here together each do the work, so that none waits for another in a handler. */
__attribute__((noinline)) static const struct other_tables *open_tables(const struct address_space *space,
                                                                        struct module *module)
{
	const struct other_tables *earlier = NULL;
	struct image image;

	if (!read_image(space, module, &image))
		return &none;
	descriptors_visit();
	int fd = module->path[0] == '/' ? sys_open(module->path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0) : -1;
	const struct other_tables *tables = build(space, module, &image, fd);
	if (fd >= 0)
		sys(close, fd);
	descriptors_leave();
	tables = tables ? tables : &none;
	if (__atomic_compare_exchange_n(&module->other_tables, &earlier, tables, false, __ATOMIC_ACQ_REL,
	                                __ATOMIC_ACQUIRE))
		return tables;
	discard(tables);
	return earlier;
}

enum cfi_result tables_find_elsewhere(const struct address_space *space, struct module *module,
                                      uintptr_t address, struct cfi *cfi)
{
	const struct other_tables *tables = load_acquire(module->other_tables);

	if (!module->id)
		return CFI_NONE;
	if (!tables)
		tables = open_tables(space, module);
	enum cfi_result found = go_table_find(space, &tables->go, address, cfi);
	if (found == CFI_NONE)
		found = eh_frame_find(space, &tables->eh_frame, address, cfi);
	if (found == CFI_NONE && eh_frame_find(space, &tables->debug_frame, address, cfi) == CFI_FOUND &&
	    !row_has_expression(&cfi->row)) /* libunwind is not shown this table */
		found = CFI_FOUND;
	return found;
}

void tables_release(struct module *module)
{
	discard(swap_atomic(module->other_tables, NULL));
}
