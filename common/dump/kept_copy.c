/* A copy has its parts at the offsets that they had in the file, with holes for what is left out. Its ELF
 * header is written last, so a reader never takes half a copy for a whole one. */
#include "common/dump/kept_copy.h"

#include <errno.h>
#include <sys/uio.h>

#include "common/base/text.h"
#include "common/dump/disk.h"
#include "common/dump/room.h"
#include "common/unwind/memory.h"
#include "common/unwind/module_path.h"

#define FIRST_PAGE 4096
#define MOST_SEGMENTS 32
#define MOST_SECTIONS 1024
/* A larger file is copied without its debug data. */
#define WHOLE_UP_TO (16 << 20)
/* What a run's processes may write between them: of files that might yet go, and in all. */
#define ALLOWED_IN_CASE (64 << 20)
#define ALLOWED (256 << 20)
/* Each byte of the file .kept stands for this much. Appending needs no lock between processes. */
#define LEDGER_UNIT (64 << 10)

struct copying {
	const struct module *module;
	int from; /* -1 for memory */
	int to;   /* -1 while the parts are only being measured */
	Elf64_Ehdr header;
	uint64_t bytes, end;
	bool failed;
};

BULKY static uint8_t buffer[64 << 10];
BULKY static char copy_path[DUMP_PATH_MAX + 2 * BUILD_ID_MAX + 64];

static void put(struct copying *copy, const void *bytes, size_t size, uint64_t offset)
{
	struct iovec piece = {(void *)bytes, size};

	copy->bytes += size;
	copy->end = most(copy->end, offset + size);
	if (copy->to >= 0 && !copy->failed)
		copy->failed = sys(pwritev, copy->to, &piece, 1, offset, 0) != (long)size;
}

static bool get(const struct copying *copy, void *bytes, size_t size, uint64_t place)
{
	return copy->from < 0 ? memory_copy(bytes, place, size)
	                      : sys(pread64, copy->from, bytes, size, place) == (long)size;
}

/* `place` is an address or an offset, according to the source. */
static void copy_part(struct copying *copy, uint64_t place, uint64_t size, uint64_t offset)
{
	uint64_t done = offset < sizeof copy->header ? sizeof copy->header - offset : 0;

	if (copy->to < 0) {
		put(copy, NULL, least(size, ALLOWED + 1), offset);
		return;
	}
	for (; done < size && !copy->failed; done += sizeof buffer) {
		size_t piece = least(sizeof buffer, size - done);

		copy->failed = !get(copy, buffer, piece, place + done);
		put(copy, buffer, piece, offset + done);
	}
}

static void copy_without_debug_data(struct copying *copy)
{
	const Elf64_Ehdr *header = &copy->header;
	Elf64_Shdr section = {0};

	copy->failed |= !header->e_shnum || header->e_shnum > MOST_SECTIONS;
	copy_part(copy, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), header->e_phoff);
	for (unsigned i = 0; i < header->e_shnum && !copy->failed; i++) {
		uint64_t offset = header->e_shoff + i * sizeof section;

		copy->failed = !get(copy, &section, sizeof section, offset);
		/* Of the others that are not loaded, the small and the textual say which linker made the
		 * file. */
		if (section.sh_type == SHT_PROGBITS && !(section.sh_flags & (SHF_ALLOC | SHF_STRINGS)))
			section.sh_type = SHT_NOBITS;
		if (section.sh_flags & SHF_STRINGS && !(section.sh_flags & SHF_ALLOC) &&
		    section.sh_size > FIRST_PAGE)
			section.sh_type = SHT_NOBITS;
		if (section.sh_type != SHT_NOBITS)
			copy_part(copy, section.sh_offset, section.sh_size, section.sh_offset);
		put(copy, &section, sizeof section, offset);
	}
}

/* The loader may have added the bias to the addresses in it. */
static void copy_dynamic_section(struct copying *copy, const Elf64_Phdr *segment)
{
	const struct module *module = copy->module;
	Elf64_Dyn entry = {0};

	for (uint64_t at = 0; at + sizeof entry <= segment->p_filesz && !copy->failed; at += sizeof entry) {
		copy->failed = !get(copy, &entry, sizeof entry, module->bias + segment->p_vaddr + at);
		if (entry.d_un.d_ptr >= module->start && entry.d_un.d_ptr < module->end)
			entry.d_un.d_ptr -= module->bias;
		put(copy, &entry, sizeof entry, segment->p_offset + at);
	}
}

/* What is writable may hold the host's secrets, and holds no names. */
static void copy_segments(struct copying *copy)
{
	const struct module *module = copy->module;
	Elf64_Phdr segment = {0};

	copy->header.e_shoff = copy->header.e_shnum = copy->header.e_shstrndx = 0;
	for (unsigned i = 0; i < least(copy->header.e_phnum, MOST_SEGMENTS) && !copy->failed; i++) {
		copy->failed = !get(copy, &segment, sizeof segment,
		                    module->start + copy->header.e_phoff + i * sizeof segment);
		if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R)
			copy_part(copy, module->bias + segment.p_vaddr, segment.p_filesz, segment.p_offset);
		else if (segment.p_type == PT_LOAD && segment.p_filesz)
			copy->end = most(copy->end, segment.p_offset + segment.p_filesz);
		if (segment.p_type == PT_DYNAMIC)
			copy_dynamic_section(copy, &segment);
	}
}

static void copy_parts(struct copying *copy)
{
	struct stat status = {0};

	copy->failed =
		!get(copy, &copy->header, sizeof copy->header, copy->from < 0 ? copy->module->start : 0);
	if (copy->from < 0)
		copy_segments(copy);
	else if (sys(fstat, copy->from, &status) == 0 && status.st_size <= WHOLE_UP_TO)
		copy_part(copy, 0, status.st_size, 0);
	else
		copy_without_debug_data(copy);
	if (copy->to >= 0)
		copy->failed |= sys(ftruncate, copy->to, copy->end) < 0;
	put(copy, &copy->header, sizeof copy->header, 0);
}

static const char *name_copy(const struct module *module, struct file_stamp stamp)
{
	size_t length = text_format(copy_path, sizeof copy_path, "%s/kept-", dump.folder);

	for (unsigned i = 0; i < module->build_id_size; i++)
		length += text_format(copy_path + length, sizeof copy_path - length, "%x%x",
		                      module->build_id[i] >> 4, module->build_id[i] & 15);
	if (!module->build_id_size)
		length += text_format(copy_path + length, sizeof copy_path - length, "%lu-%lu", stamp.size,
		                      stamp.mtime_ns);
	text_format(copy_path + length, sizeof copy_path - length, ".elf");
	return module_path_from_inside(copy_path);
}

static bool ledger_is_within(int fd, uint64_t bytes)
{
	struct stat status = {0};

	return sys(fstat, fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       (uint64_t)status.st_size <= bytes / LEDGER_UNIT;
}

/* Samples are worth more than names, so a copy takes little of a full disk. */
static bool claim_room(uint64_t bytes, uint64_t allowed)
{
	struct iovec units = {buffer, bytes / LEDGER_UNIT + 1};
	const char *path;

	if (bytes >= allowed || disk_file_size_limit() < sizeof buffer)
		return false;
	text_format(copy_path, sizeof copy_path, "%s/.kept", dump.folder);
	path = module_path_from_inside(copy_path);
	int fd = path ? sys_open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0600) : -1;
	if (fd < 0)
		return false;
	memset(buffer, '.', units.iov_len);
	bool granted =
		bytes <= disk_room(fd) / 8 && ledger_is_within(fd, allowed - units.iov_len * LEDGER_UNIT) &&
		sys(pwritev, fd, &units, 1, 0, 0) == (long)units.iov_len && ledger_is_within(fd, allowed);
	sys(close, fd);
	return granted;
}

/* Returns whether there is a copy now. */
static bool make_copy(const struct module *module, struct file_stamp stamp, int from, uint64_t allowed)
{
	struct copying measured = {module, from, .to = -1}, copy = measured;
	const char *path = name_copy(module, stamp);
	struct stat status;

	if (!path || sys(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return path;
	copy_parts(&measured);
	if (measured.failed || measured.end > disk_file_size_limit() || !claim_room(measured.bytes, allowed))
		return false;
	path = name_copy(module, stamp);
	copy.to = sys_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
	if (copy.to < 0)
		return copy.to == -EEXIST;
	copy_parts(&copy);
	if (copy.failed)
		sys(unlinkat, AT_FDCWD, path, 0);
	sys(close, copy.to);
	return !copy.failed;
}

/* By the sizes of all its parts, and the build id. The rest of the first page may be code, which a debugger
 * or a relocation can have changed. */
static bool is_loaded_file(const struct module *module, int fd)
{
	long size = sys(pread64, fd, buffer, FIRST_PAGE, 0);
	uint64_t id_at = module->identity_at - module->start;
	const uint8_t *loaded = buffer + FIRST_PAGE;
	Elf64_Ehdr header;

	if (size < (long)sizeof header || !memory_copy(buffer + FIRST_PAGE, module->start, size))
		return false;
	memcpy(&header, loaded, sizeof header);
	return memcmp(buffer, loaded,
	              least(sizeof header + header.e_phnum * sizeof(Elf64_Phdr), (size_t)size)) == 0 &&
	       (id_at >= FIRST_PAGE - BUILD_ID_MAX ||
	        memcmp(buffer + id_at, loaded + id_at, module->build_id_size) == 0);
}

static int open_regular(const char *path)
{
	struct stat status = {0};

	if (!path || sys(newfstatat, AT_FDCWD, path, &status, 0) < 0 || !S_ISREG(status.st_mode))
		return -ENOENT;
	return sys_open(path, O_RDONLY | O_NONBLOCK, 0);
}

static bool take_first_mapping(const char *line, void *wanted)
{
	struct maps_line mapping = module_path_parse_mapping(line), *found = wanted;

	if (found->start < mapping.start || found->start >= mapping.end)
		return false;
	*found = mapping;
	return true;
}

static struct maps_line first_mapping(const struct module *module)
{
	struct maps_line first = {.start = module->start};

	descriptors_read_lines("/proc/self/maps", take_first_mapping, &first);
	return first;
}

bool kept_copy_was_unlinked(const struct module *module)
{
	return first_mapping(module).deleted;
}

bool kept_copy_check(const struct module *module, struct file_stamp stamp, bool in_case)
{
	descriptors_visit();
	int fd = open_regular(module_path_from_inside(module->path));
	bool other = fd >= 0 && !is_loaded_file(module, fd);

	if (fd >= 0 && !other && in_case)
		make_copy(module, stamp, fd, ALLOWED_IN_CASE);
	if (fd >= 0)
		sys(close, fd);
	descriptors_leave();
	return !other;
}

static bool copy_through(const char *link, const struct module *module, struct file_stamp stamp)
{
	int fd = open_regular(link);
	bool done = fd >= 0 && is_loaded_file(module, fd) && make_copy(module, stamp, fd, ALLOWED);

	if (fd >= 0)
		sys(close, fd);
	return done;
}

/* The kernel gives any process its program, but only a privileged one its libraries. */
void kept_copy_rescue(const struct module *module, struct file_stamp stamp)
{
	struct maps_line first = first_mapping(module);
	char link[64];

	text_format(link, sizeof link, "/proc/self/map_files/%lx-%lx", first.start, first.end);
	descriptors_visit();
	if (!copy_through("/proc/self/exe", module, stamp) && !copy_through(link, module, stamp))
		make_copy(module, stamp, -1, ALLOWED);
	descriptors_leave();
}
