/* Opens files that a dump names, which may be anything at all, and reads ELF files through libelf. */
#ifndef SELFPROF_SYMBOLS_ELF_FILE_H
#define SELFPROF_SYMBOLS_ELF_FILE_H

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* No deflated data expands by more, whatever size is claimed for it. */
#define MAX_DEFLATE_RATIO 1032

struct elf_file {
	Elf *elf;
	char *path;     /* NULL for an image from memory */
	uint8_t *bytes; /* NULL where libelf owns them */
	size_t size;
	uint64_t file_size, mtime_ns;
	char *build_id; /* in hexadecimal, or NULL */
	unsigned machine;
	GSList *inflated; /* the contents of sections that were compressed */
};

/* A descriptor for reading, or -1 with errno. Whatever could block or act when opened or read (a FIFO,
 * a device, a file of /proc or /sys) is refused with EINVAL, and an empty file with ENODATA. */
int regular_file_open(const char *path, struct stat *status);
/* A whole regular file, followed by a NUL; or NULL with errno, which is EFBIG past `limit`. */
char *regular_file_read(const char *path, size_t limit, size_t *size, struct stat *status);
/* strerror, in the senses above. */
const char *regular_file_error(int error);

char *hex_string(const uint8_t *bytes, size_t size);

/* NULL with errno, which is ENOEXEC for what is not ELF. No descriptor stays open. */
struct elf_file *elf_file_open(const char *path);
/* Takes both, and gives the file with that mapping for its contents; or as it was, if the mapping is not ELF.
 */
struct elf_file *elf_file_replace(struct elf_file *file, void *bytes, size_t size);
/* This process's vDSO, or NULL. */
struct elf_file *elf_file_open_vdso(void);
/* The symbol table that Fedora and its kin compress into .gnu_debugdata, or NULL. */
struct elf_file *elf_file_open_embedded(const struct elf_file *outer);
void elf_file_close(struct elf_file *file);

/* The section of that name, if it has contents. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Its contents, or NULL. */
Elf_Data *elf_file_data(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Makes the section look empty from now on. The file on disk is not changed. */
void elf_file_hide(struct elf_file *file, const char *name);
/* Inflates the compressed debug sections that are not hidden. Any that it cannot are left to libdw. */
void elf_file_inflate(struct elf_file *file);
/* The bytes that are loaded at `address`, or NULL. */
const uint8_t *elf_file_code(const struct elf_file *file, uint64_t address, uint64_t size);

#endif
