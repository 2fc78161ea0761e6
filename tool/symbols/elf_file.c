/* Opens files that a dump names, which may be anything at all, and reads ELF files through libelf. */
#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <link.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

static int refusal(const struct stat *status)
{
	if (!S_ISREG(status->st_mode))
		return EINVAL;
	return status->st_size > 0 ? 0 : ENODATA;
}

int regular_file_open(const char *path, struct stat *status)
{
	struct statfs system;
	int fd, error;

	/* Merely opening a device can act on it, so look first. */
	if (stat(path, status) != 0 || (errno = refusal(status)) != 0)
		return -1;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return -1;
	error = fstat(fd, status) == 0 ? refusal(status) : errno;
	if (fstatfs(fd, &system) == 0 && (system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC))
		error = EINVAL;
	if (!error)
		return fd;
	close(fd);
	errno = error;
	return -1;
}

char *regular_file_read(const char *path, size_t limit, size_t *size, struct stat *status)
{
	int fd = regular_file_open(path, status);
	char *text;
	ssize_t got;

	if (fd < 0)
		return NULL;
	text = (uint64_t)status->st_size <= limit ? g_try_malloc(status->st_size + 1) : NULL;
	if (!text) {
		close(fd);
		errno = EFBIG;
		return NULL;
	}
	*size = 0;
	while ((got = read(fd, text + *size, status->st_size - *size)) > 0)
		*size += got;
	text[*size] = '\0';
	close(fd);
	return text;
}

const char *regular_file_error(int error)
{
	switch (error) {
	case EINVAL:
		return "not a regular file";
	case ENODATA:
		return "an empty file";
	case ENOEXEC:
		return "not an ELF file";
	default:
		return strerror(error);
	}
}

char *hex_string(const uint8_t *bytes, size_t size)
{
	char *text = g_malloc0(2 * size + 1);

	for (size_t i = 0; i < size; i++) {
		text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
		text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
	}
	return text;
}

static struct elf_file *finish_opening(struct elf_file *file)
{
	GElf_Ehdr header;
	const void *id;
	ssize_t id_size;

	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header)) {
		elf_file_close(file);
		errno = ENOEXEC;
		return NULL;
	}
	file->machine = header.e_machine;
	id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_size > 0)
		file->build_id = hex_string(id, id_size);
	return file;
}

/* The mapping is private and writable because libelf edits section headers in place. */
static struct elf_file *open_mapping(void *bytes, size_t size)
{
	struct elf_file *file = g_new0(struct elf_file, 1);

	elf_version(EV_CURRENT);
	file->bytes = bytes;
	file->size = size;
	file->elf = elf_memory(bytes, size);
	return finish_opening(file);
}

struct elf_file *elf_file_open(const char *path)
{
	struct stat status;
	struct elf_file *file;
	int fd = regular_file_open(path, &status);
	void *bytes;

	if (fd < 0)
		return NULL;
	bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	close(fd);
	file = bytes == MAP_FAILED ? NULL : open_mapping(bytes, status.st_size);
	if (file) {
		file->file_size = status.st_size;
		file->path = g_strdup(path);
		file->mtime_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
	}
	return file;
}

struct elf_file *elf_file_replace(struct elf_file *file, void *bytes, size_t size)
{
	struct elf_file *next = open_mapping(bytes, size);

	if (!next)
		return file;
	next->path = g_steal_pointer(&file->path);
	next->file_size = file->file_size;
	next->mtime_ns = file->mtime_ns;
	elf_file_close(file);
	return next;
}

struct elf_file *elf_file_open_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size;
	void *copy;

	if (!header)
		return NULL;
	size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return copy == MAP_FAILED ? NULL : open_mapping(memcpy(copy, header, size), size);
}

struct elf_file *elf_file_open_embedded(const struct elf_file *outer)
{
	GElf_Shdr header;
	Elf_Data *data = elf_file_data(outer, ".gnu_debugdata", &header);
	struct elf_file *file;
	int fd = data ? memfd_create("debugdata", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return NULL;
	/* libdw unpacks xz, but only from a descriptor. */
	file = g_new0(struct elf_file, 1);
	if (write(fd, data->d_buf, data->d_size) == (ssize_t)data->d_size)
		file->elf = dwelf_elf_begin(fd);
	if (file->elf)
		elf_cntl(file->elf, ELF_C_FDREAD);
	close(fd);
	return finish_opening(file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->bytes)
		munmap(file->bytes, file->size);
	g_slist_free_full(file->inflated, g_free);
	g_free(file->path);
	g_free(file->build_id);
	g_free(file);
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS && header->sh_size &&
		    g_strcmp0(elf_strptr(file->elf, names, header->sh_name), name) == 0)
			return section;
	return NULL;
}

Elf_Data *elf_file_data(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = elf_file_section(file, name, header);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;

	return data && data->d_buf ? data : NULL;
}

void elf_file_hide(struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);

	if (!section)
		return;
	header.sh_type = SHT_NOBITS;
	gelf_update_shdr(section, &header);
}

static void inflate_section(struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
                            struct libdeflate_decompressor *inflater)
{
	size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr packing;
	void *bytes;

	if (!data || data->d_size < skipped || !gelf_getchdr(section, &packing) ||
	    packing.ch_type != ELFCOMPRESS_ZLIB || packing.ch_size / MAX_DEFLATE_RATIO > data->d_size)
		return;
	bytes = g_try_malloc(packing.ch_size);
	if (!bytes ||
	    libdeflate_zlib_decompress(inflater, (const char *)data->d_buf + skipped, data->d_size - skipped,
	                               bytes, packing.ch_size, NULL) != LIBDEFLATE_SUCCESS) {
		g_free(bytes);
		return;
	}
	file->inflated = g_slist_prepend(file->inflated, bytes);
	data->d_buf = bytes;
	data->d_type = ELF_T_BYTE;
	data->d_size = header->sh_size = packing.ch_size;
	header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(section, header);
}

/* With libelf's zlib, inflating the C library's DWARF is most of a small report's time. */
void elf_file_inflate(struct elf_file *file)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; inflater && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    header.sh_flags & SHF_COMPRESSED)
			inflate_section(file, section, &header, inflater);
	libdeflate_free_decompressor(inflater);
}

const uint8_t *elf_file_code(const struct elf_file *file, uint64_t address, uint64_t size)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t inside = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && segment.p_offset <= file->size &&
		    segment.p_filesz <= file->size - segment.p_offset && inside < segment.p_filesz &&
		    size <= segment.p_filesz - inside)
			return file->bytes + segment.p_offset + inside;
	}
	return NULL;
}
