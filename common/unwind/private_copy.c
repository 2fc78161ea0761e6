/* The least of a dynamic loader: map the segments, apply the relocations. */
#include "common/unwind/private_copy.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/base/descriptors.h"
#include "common/base/process.h"

#define MOST_SEGMENTS 20
#define TAG_PACKED_SIZE 35 /* DT_RELRSZ and DT_RELR, which older headers lack */
#define TAG_PACKED 36

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segments[MOST_SEGMENTS];
};

static bool read_headers(int fd, struct headers *headers)
{
	const Elf64_Ehdr *file = &headers->file;

	return sys(pread64, fd, headers, sizeof *headers, 0) == sizeof *headers &&
	       memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 && file->e_machine == ARCH_MACHINE &&
	       file->e_type == ET_DYN && file->e_phoff == sizeof *file && file->e_phnum <= MOST_SEGMENTS;
}

/* Writable segments are read into the zeroed reservation, which takes care of .bss as well. */
static bool map_segment(char *base, int fd, const Elf64_Phdr *segment)
{
	size_t slack = segment->p_vaddr % process.page_size;

	if (segment->p_flags & PF_W)
		return sys(pread64, fd, base + segment->p_vaddr, segment->p_filesz, segment->p_offset) ==
		       (long)segment->p_filesz;
	return sys_map(base + segment->p_vaddr - slack, segment->p_filesz + slack,
	               PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0), MAP_PRIVATE | MAP_FIXED, fd,
	               segment->p_offset - slack) != NULL;
}

static const Elf64_Dyn *map_segments(struct private_copy *copy, int fd)
{
	struct headers headers = {0};
	struct stat file = {0};
	const Elf64_Dyn *dynamic = NULL;

	if (sys(fstat, fd, &file) < 0 || !read_headers(fd, &headers))
		return NULL;
	const Elf64_Phdr *end = headers.segments + headers.file.e_phnum;
	for (const Elf64_Phdr *segment = headers.segments; segment < end; segment++)
		copy->size = most(copy->size, segment->p_vaddr + segment->p_memsz);
	copy->base = sys_map_zeros_apart(copy->size);
	for (const Elf64_Phdr *segment = headers.segments; copy->base && segment < end; segment++) {
		if (segment->p_offset + segment->p_filesz > (uint64_t)file.st_size)
			return NULL;
		if (segment->p_type == PT_LOAD && !map_segment(copy->base, fd, segment))
			return NULL;
		if (segment->p_type == PT_DYNAMIC)
			dynamic = (const Elf64_Dyn *)((char *)copy->base + segment->p_vaddr);
	}
	return dynamic;
}

static uint64_t tag_value(const Elf64_Dyn *entry, int64_t tag)
{
	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* Thread-local relocations are passed over: the code that uses them calls an import first. */
static void relocate(const struct dynamic *object, uint64_t table, uint64_t size,
                     void *(*import)(const char *name, bool weak))
{
	const Elf64_Rela *entry = (const Elf64_Rela *)(object->bias + table);

	for (const Elf64_Rela *end = entry + size / sizeof *entry; entry < end; entry++) {
		uintptr_t *place = (uintptr_t *)(object->bias + entry->r_offset);
		const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(entry->r_info)];
		uint32_t type = ELF64_R_TYPE(entry->r_info);

		if (type == ARCH_RELOC_RELATIVE)
			*place = object->bias + entry->r_addend;
		else if (type != ARCH_RELOC_WORD && type != ARCH_RELOC_DATA && type != ARCH_RELOC_CALL)
			continue;
		else if (symbol->st_shndx != SHN_UNDEF)
			*place = object->bias + symbol->st_value + entry->r_addend;
		else
			*place = (uintptr_t)import(object->names + symbol->st_name,
			                           ELF64_ST_BIND(symbol->st_info) == STB_WEAK);
	}
}

/* An even entry is an address; an odd one is a bitmap of the 63 words that come next. */
static void relocate_packed(uintptr_t bias, uint64_t table, uint64_t size)
{
	const uint64_t *entry = (const uint64_t *)(bias + table);
	uintptr_t *next = (uintptr_t *)bias;

	for (const uint64_t *end = entry + size / sizeof *entry; entry < end; entry++) {
		if (*entry % 2 == 0) {
			next = (uintptr_t *)(bias + *entry);
			*next++ += bias;
			continue;
		}
		for (int bit = 1; bit < 64; bit++, next++)
			if (*entry >> bit & 1)
				*next += bias;
	}
}

int private_copy_open(struct private_copy *copy, const char *path,
                      void *(*import)(const char *name, bool weak))
{
	*copy = (struct private_copy){0};
	descriptors_visit();
	int fd = sys_open(path, O_RDONLY | O_NONBLOCK, 0);
	const Elf64_Dyn *dynamic = fd < 0 ? NULL : map_segments(copy, fd);
	if (fd >= 0)
		sys(close, fd);
	descriptors_leave();
	if (!dynamic) {
		private_copy_close(copy);
		return fd < 0 ? fd : -ENOEXEC;
	}
	copy->symbols = dynamic_open((uintptr_t)copy->base, dynamic);
	relocate(&copy->symbols, tag_value(dynamic, DT_RELA), tag_value(dynamic, DT_RELASZ), import);
	relocate(&copy->symbols, tag_value(dynamic, DT_JMPREL), tag_value(dynamic, DT_PLTRELSZ), import);
	relocate_packed(copy->symbols.bias, tag_value(dynamic, TAG_PACKED),
	                tag_value(dynamic, TAG_PACKED_SIZE));
	return 0;
}

void private_copy_close(struct private_copy *copy)
{
	if (copy->base)
		sys(munmap, copy->base, copy->size);
	*copy = (struct private_copy){0};
}
