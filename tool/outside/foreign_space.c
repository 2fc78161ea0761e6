/* A walk comes later than its sample. So besides the copy it may read only what does not change: files, code,
 * and the data of modules. Any other stack that it is led to has moved on, and ends it. */
#include "outside/foreign_space.h"
#include "base/containers.h"
#include "common/unwind/module_path.h"
#include "common/unwind/row_cache.h"
#include "common/unwind/rules.h"
#include "common/unwind/tables.h"
#include "outside/held_files.h"
#include "outside/proc_files.h"
#include <unistd.h>

#define MOST_MODULES (MODULE_INDEX_UNUSED - 1)
#define MOST_CODE_RANGES 4096
/* A rule's key has this much of an epoch. */
#define EPOCHS (1 << 15)

struct code_range {
	uintptr_t start, end;
};

struct foreign_space {
	struct address_space space; /* first, for its functions to find the rest */
	pid_t pid;
	int root; /* a descriptor of its root folder, or -1 */
	uint32_t epoch;
	uint64_t serial; /* what the epoch is of; 0 after a change that voids cached rules */
	struct foreign_module *details;
	size_t count, detail_count;
	struct code_range *generated; /* executable, and in no module */
	size_t generated_count;
	const char *jitdump;

	/* During a walk. */
	const struct stack_copy *copy;
	uintptr_t frame_pointer;
	bool *went_beyond;
};

static struct row_cache rows;
static uint64_t last_serial;
static uint32_t last_module_id;

static const struct foreign_space *foreign(const struct address_space *space)
{
	return (const struct foreign_space *)space;
}

static unsigned find_module(const struct address_space *space, uintptr_t address)
{
	for (unsigned index = foreign(space)->count; --index;)
		if (address >= space->modules[index].start && address < space->modules[index].end)
			return index;
	return 0;
}

static bool still_holds(const struct address_space *space, unsigned index, uintptr_t address)
{
	return find_module(space, address) == index;
}

static enum code_answer is_code(const struct address_space *space, uintptr_t address, bool may_ask)
{
	const struct foreign_space *self = foreign(space);

	(void)may_ask;
	for (size_t i = self->generated_count; i--;)
		if (address >= self->generated[i].start && address < self->generated[i].end)
			return CODE_YES;
	return self->generated_count == MOST_CODE_RANGES ? CODE_PERHAPS : CODE_NO;
}

/* A function that is about to return has popped its caller's frame pointer, and its unwind data still says to
 * look below the stack pointer, where the copy does not reach. */
static bool copy_from_stack(const struct foreign_space *self, void *to, uintptr_t from, size_t size)
{
	const struct stack_copy *copy = self->copy;

	if (from - copy->start < copy->size && size <= copy->size - (from - copy->start))
		return memcpy(to, copy->bytes + (from - copy->start), size);
	return size == sizeof(uintptr_t) && copy->start - from - 1 < ARCH_RED_ZONE &&
	       memcpy(to, &self->frame_pointer, size);
}

static bool copy_from(const struct address_space *space, void *to, uintptr_t from, size_t size)
{
	const struct foreign_space *self = foreign(space);
	bool writable = true;

	if (self->copy && copy_from_stack(self, to, from, size))
		return true;

	unsigned index = find_module(space, from);
	const struct held_file *file = self->details[index].file;
	const uint8_t *stored =
		file ? held_file_bytes(file, from - space->modules[index].bias, size, &writable) : NULL;
	if (self->copy && !index && is_code(space, from, true) == CODE_NO) {
		*self->went_beyond |= size == sizeof(uintptr_t);
		return false;
	}
	return ((!stored || writable) && memory_copy_by_kernel(to, from, size)) ||
	       (stored && memcpy(to, stored, size));
}

static void add_module(struct foreign_space *space, struct module module, struct foreign_module details)
{
	ARRAY_ADD(space->space.modules, space->count, module);
	ARRAY_ADD(space->details, space->detail_count, details);
}

/* A child keeps its parent's: one that it has changed to may be unmounted the moment that it ends. */
static void open_root(struct foreign_space *space, const struct foreign_space *parent)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", space->pid);

	space->root = parent ? fcntl(parent->root, F_DUPFD_CLOEXEC, 0) : open(path, O_PATH | O_CLOEXEC);
}

struct foreign_space *foreign_space_new(pid_t pid, const struct foreign_space *parent)
{
	struct foreign_space *space = g_new0(struct foreign_space, 1);

	space->space = (struct address_space){copy_from,     find_module, still_holds, is_code, NULL,
	                                      &space->epoch, rule_cache,  &rows,       false};
	space->pid = pid;
	open_root(space, parent);
	add_module(space, (struct module){0}, (struct foreign_module){0});
	for (size_t i = 1; parent && i < parent->count; i++) {
		add_module(space, parent->space.modules[i], parent->details[i]);
		space->space.modules[i].other_tables = NULL;
	}
	for (size_t i = 0; parent && i < parent->generated_count; i++)
		ARRAY_ADD(space->generated, space->generated_count, parent->generated[i]);
	/* A rule of the parent's may rest on tables that it has opened, and the child has not. */
	for (size_t i = 1; parent && i < parent->count; i++)
		if (parent->space.modules[i].has_go_note)
			return space;
	space->serial = parent ? parent->serial : 0;
	return space;
}

void foreign_space_reset(struct foreign_space *space)
{
	for (size_t i = 1; i < space->count; i++)
		tables_release(&space->space.modules[i]);
	space->count = space->detail_count = 1;
	space->generated_count = space->serial = 0;
	space->jitdump = NULL;
}

void foreign_space_free(struct foreign_space *space)
{
	foreign_space_reset(space);
	if (space->root >= 0)
		close(space->root);
	g_free(space->space.modules);
	g_free(space->details);
	g_free(space->generated);
	g_free(space);
}

/* perf does not tell of an unmapping, but only of what takes its place. */
static void forget_modules(struct foreign_space *space, uintptr_t start, uintptr_t end)
{
	size_t kept = 1;

	for (size_t i = 1; i < space->count; i++) {
		struct module *module = &space->space.modules[i];

		if (module->code_start < end && start < module->code_end) {
			tables_release(module);
			space->serial = 0;
		} else {
			space->details[kept] = space->details[i];
			space->space.modules[kept++] = *module;
		}
	}
	space->count = space->detail_count = kept;
}

/* With no file, the headers are read from the process, where they are as a rule at the mapping's offset 0. */
static bool place_module(struct module *module, const struct held_file *file,
                         const struct foreign_mapping *mapping)
{
	Elf64_Ehdr header;

	if (!file) {
		module->start = mapping->start - mapping->offset;
		if (!memory_copy_by_kernel(&header, module->start, sizeof(header)))
			return false;
		module->bias = header.e_type == ET_EXEC ? 0 : module->start;
		return true;
	}
	for (const GElf_Phdr *load = file->loads; load < file->loads + file->load_count; load++) {
		if (load->p_flags & PF_X && mapping->offset < load->p_offset + load->p_filesz &&
		    load->p_offset < mapping->offset + mapping->size) {
			module->bias = mapping->start - (load->p_vaddr + mapping->offset - load->p_offset);
			module->start = module->bias + file->loads[0].p_vaddr - file->loads[0].p_offset;
			return true;
		}
	}
	return false;
}

static bool map_module(struct foreign_space *space, const struct foreign_mapping *mapping)
{
	g_autofree char *root = g_strdup_printf("/proc/self/fd/%d", space->root);
	const struct held_file *file = held_file_find(space->pid, root, mapping->path, mapping->inode,
	                                              mapping->start, mapping->start + mapping->size);
	struct foreign_module details = {g_intern_string(mapping->path), .file = file};
	/* All are permanent for the unwinder, since any change begins another epoch. */
	struct module module = {.path = file ? file->own_path : "",
	                        .permanent = true,
	                        .is_loader = file && file->is_loader,
	                        .is_program = file && file->is_program};

	memory_owner = space->pid;
	if (space->count == MOST_MODULES || !place_module(&module, file, mapping))
		return false;
	unsigned known = find_module(&space->space, mapping->start);
	if (known && space->details[known].file == file && space->details[known].path == details.path &&
	    space->space.modules[known].bias == module.bias)
		return true;
	if (file)
		details.stamp = (struct file_stamp){file->elf->file_size, file->elf->mtime_ns};
	forget_modules(space, mapping->start, mapping->start + mapping->size);
	/* It is read through the space, and so is put there first, with an end that takes in whatever it has.
	 */
	add_module(space, module, details);
	space->space.modules[space->count - 1].end = UINTPTR_MAX;
	bool is_elf = modules_read_headers(&space->space, &module);
	module.id = ++last_module_id;
	space->space.modules[space->count - 1] = module;
	space->count = space->detail_count -= !is_elf;
	space->serial = is_elf ? 0 : space->serial;
	return is_elf;
}

void foreign_space_map(struct foreign_space *space, const struct foreign_mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/');
	uintptr_t end = mapping->start + mapping->size;

	if (name && g_pattern_match_simple("/jit-*.dump", name))
		space->jitdump = g_intern_string(mapping->path);
	else if ((mapping->inode || !strcmp(mapping->path, "[vdso]")) && map_module(space, mapping))
		return;
	forget_modules(space, mapping->start, end);
	if (space->generated_count < MOST_CODE_RANGES &&
	    (is_code(&space->space, mapping->start, true) != CODE_YES ||
	     is_code(&space->space, end - 1, true) != CODE_YES))
		ARRAY_ADD(space->generated, space->generated_count, (struct code_range){mapping->start, end});
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
void foreign_space_read_maps(struct foreign_space *space, pid_t tid)
{
	g_autofree char *text = proc_read(tid, NULL, "maps");

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		struct maps_line parsed = module_path_parse_mapping(line);
		g_auto(GStrv) fields = parsed.executable ? g_strsplit(line, " ", 6) : NULL;
		g_autofree char *path = fields ? g_strndup(parsed.path, parsed.path_length) : NULL;

		if (fields && g_strv_length(fields) >= 5)
			foreign_space_map(space,
			                  &(struct foreign_mapping){
						  parsed.start, parsed.end - parsed.start, parsed.offset,
						  g_ascii_strtoull(fields[4], NULL, 10),
						  g_str_has_suffix(line, " [vdso]") ? "[vdso]" : path});
	}
}

unsigned foreign_space_count(const struct foreign_space *space)
{
	return space->count;
}

struct module *foreign_space_module(const struct foreign_space *space, unsigned index)
{
	return &space->space.modules[index];
}

const struct foreign_module *foreign_space_details(const struct foreign_space *space, unsigned index)
{
	return &space->details[index];
}

struct dynamic foreign_space_symbols(const struct foreign_space *space, unsigned index)
{
	const struct held_file *file = space->details[index].file;
	struct dynamic object = {.bias = space->space.modules[index].bias};
	GElf_Shdr header;

	if (!file || !elf_file_section(file->elf, ".dynsym", &header))
		return object;
	object.symbols = (const void *)(file->bytes + header.sh_offset);
	if (elf_file_section(file->elf, ".dynstr", &header))
		object.names = (const void *)(file->bytes + header.sh_offset);
	if (elf_file_section(file->elf, ".gnu.hash", &header))
		object.gnu_hash = (const void *)(file->bytes + header.sh_offset);
	else if (elf_file_section(file->elf, ".hash", &header))
		object.hash = (const void *)(file->bytes + header.sh_offset);
	return object;
}

const char *foreign_space_jitdump(const struct foreign_space *space)
{
	return space->jitdump;
}

/* All spaces share one cache of rules, each under an epoch of its own. */
static void renew_epoch(struct foreign_space *space)
{
	if (!space->serial || space->serial / EPOCHS != last_serial / EPOCHS) {
		space->serial = ++last_serial;
		if (last_serial % EPOCHS == 0)
			memset(rule_cache, 0, sizeof(rule_cache));
	}
	space->epoch = space->serial % EPOCHS;
}

void foreign_space_walk(struct foreign_space *space, pid_t tid, struct walk *walk,
                        const struct registers *registers, const struct stack_copy *copy)
{
	bool went_beyond = false;

	renew_epoch(space);
	memory_owner = tid;
	space->copy = copy;
	space->frame_pointer = registers->value[ARCH_FP];
	space->went_beyond = &went_beyond;
	walk->space = &space->space;
	walk->other_thread = !copy;
	walk_stack(walk, registers);
	space->copy = NULL;
	space->went_beyond = NULL;
	if (went_beyond && (walk->end == SELFPROF_WALK_BAD_MEMORY || walk->end == SELFPROF_WALK_NO_RULE))
		walk->end = SELFPROF_WALK_COPY_END;
}
