/* Writes the MODULE record, by which the command finds a module's file again. */
#include "common/dump/module_record.h"

#include <sys/stat.h>

#include "common/base/descriptors.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/definitions.h"
#include "common/unwind/module_path.h"

#define KNOWN_RANGES 64
#define MOST_SEGMENTS 32
/* Above any id that the loader's modules will reach. */
#define FIRST_MAPPED_ID 0xc0000000u
/* Reading the process's map takes long where it is large, so it gets this much time, and a share of the rest.
 */
#define SCAN_ALLOWANCE (5 * MILLISECOND)
#define SCAN_SHARE 200

struct address_range {
	uintptr_t start, end;
};

struct stray_search {
	struct writer *writer;
	uintptr_t address;
};

/* All of it belongs to the thread that has set `scanning`. */
BULKY static struct {
	bool scanning;
	uint32_t generation, ids;
	unsigned count;
	uint64_t spent_ns;
	struct address_range known[KNOWN_RANGES]; /* a ring */
	char path[PATH_MAX];
} strays;
static bool strays_in_use;

bool module_record_write(struct writer *writer, struct module *module)
{
	struct file_stamp file = module_files_check(module);

	if (!define_module(writer, module, module->build_id_size ? (struct file_stamp){0} : file,
	                   SELFPROF_MODULE_LOADED))
		return false;
	store_release(module->described, writer->generation);
	return true;
}

static bool is_known(uintptr_t address)
{
	for (unsigned i = 0; i < least(strays.count, KNOWN_RANGES); i++)
		if (address >= strays.known[i].start && address < strays.known[i].end)
			return true;
	return false;
}

static void remember(uintptr_t start, uintptr_t end)
{
	strays.known[strays.count++ % KNOWN_RANGES] = (struct address_range){start, end};
}

/* Fails unless it is an ELF file's code. */
static bool find_bias(int fd, const struct maps_line *mapping, uintptr_t *bias)
{
	Elf64_Ehdr header = {0};
	Elf64_Phdr segment = {0};

	if (sys(pread64, fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	for (unsigned i = 0; i < least(header.e_phnum, MOST_SEGMENTS); i++) {
		if (sys(pread64, fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) !=
		    sizeof segment)
			break;
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    mapping->offset < segment.p_offset + segment.p_filesz &&
		    segment.p_offset < mapping->offset + (mapping->end - mapping->start)) {
			*bias = mapping->start - (segment.p_vaddr + mapping->offset - segment.p_offset);
			return true;
		}
	}
	return false;
}

static void describe_mapping(struct writer *writer, const struct maps_line *mapping,
                             enum selfprof_module_role role)
{
	struct module module = {.start = mapping->start, .end = mapping->end, .path = strays.path};
	struct stat status = {0};
	bool wanted = role == SELFPROF_MODULE_JITDUMP;

	if (!wanted && sys(newfstatat, AT_FDCWD, mapping->path, &status, 0) == 0 && S_ISREG(status.st_mode)) {
		int fd = sys_open(mapping->path, O_RDONLY | O_NONBLOCK, 0);

		wanted = fd >= 0 && find_bias(fd, mapping, &module.bias);
		if (fd >= 0)
			sys(close, fd);
	}
	if (!wanted)
		return;
	module.id = FIRST_MAPPED_ID + strays.ids++;
	module_path_from_outside(mapping->path, mapping->path_length, strays.path);
	define_module(writer, &module, file_stamp_of(&status), role);
}

static bool is_jitdump(const struct maps_line *mapping)
{
	const char *name = text_after(text_base_name(mapping->path), "jit-");
	size_t length = name ? strlen(name) : 0, tail = strlen(".dump");

	return length > tail && strcmp(name + length - tail, ".dump") == 0;
}

static bool take_mapping(const char *line, void *context)
{
	struct stray_search *search = context;
	struct maps_line mapping = module_path_parse_mapping(line);

	if (is_jitdump(&mapping) && !is_known(mapping.start)) {
		remember(mapping.start, mapping.end);
		describe_mapping(search->writer, &mapping, SELFPROF_MODULE_JITDUMP);
	} else if (search->address >= mapping.start && search->address < mapping.end) {
		remember(mapping.start, mapping.end);
		if (mapping.executable && mapping.path[0] && !mapping.deleted)
			describe_mapping(search->writer, &mapping, SELFPROF_MODULE_MAPPED);
	}
	return false;
}

static void scan(struct writer *writer, uintptr_t address)
{
	struct stray_search search = {writer, address};
	uint64_t start_ns = clock_now();

	if (strays.spent_ns > SCAN_ALLOWANCE + (start_ns - dump.header->start_ns) / SCAN_SHARE)
		return;
	descriptors_read_lines("/proc/self/maps", take_mapping, &search);
	if (!is_known(address))
		remember(address & -process.page_size, (address & -process.page_size) + process.page_size);
	strays.spent_ns += clock_now() - start_ns;
}

void module_record_stray(struct writer *writer, uintptr_t address)
{
	store_relaxed(strays_in_use, true);
	if (swap_atomic(strays.scanning, true))
		return;
	if (strays.generation != writer->generation) {
		strays.generation = writer->generation;
		strays.count = 0;
		strays.spent_ns = 0;
	}
	if (!is_known(address))
		scan(writer, address);
	store_release(strays.scanning, false);
}

void module_record_after_fork(void)
{
	if (strays_in_use)
		strays.scanning = false;
	module_files_after_fork();
}
