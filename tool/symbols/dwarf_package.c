/* Reads the index of a .dwp package (DWARF 5, section 7.3.5, and GNU's version 2 before it). */
#include "symbols/dwarf_package.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PART_INFO = 1, PART_ABBREV = 3, PART_LINE = 4, PART_STRING_OFFSETS = 6, PART_RANGES = 8, PARTS };

struct package_index {
	uint32_t version, columns, units, slots;
};

struct unit_part {
	const uint8_t *bytes;
	size_t size;
};

static const char *const part_names[PARTS] = {
	[PART_INFO] = ".debug_info.dwo",       [PART_ABBREV] = ".debug_abbrev.dwo",
	[PART_LINE] = ".debug_line.dwo",       [PART_STRING_OFFSETS] = ".debug_str_offsets.dwo",
	[PART_RANGES] = ".debug_rnglists.dwo",
};

static struct unit_part section_of(const struct elf_file *package, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(package, name, &header);
	Elf_Data *data;

	if (section && header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
		section = NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? (struct unit_part){data->d_buf, data->d_size} : (struct unit_part){0};
}

static uint32_t word_at(const uint8_t *bytes, uint64_t index)
{
	uint32_t word;

	memcpy(&word, bytes + 4 * index, sizeof(word));
	return word;
}

/* From 1; 0 if the unit is not there. */
static uint32_t row_of(const struct package_index *index, const uint8_t *ids, uint64_t id)
{
	uint64_t mask = index->slots - 1, slot = id & mask, step = (id >> 32 & mask) | 1;

	for (uint32_t tries = 0; tries < index->slots; tries++, slot = (slot + step) & mask) {
		uint32_t row = word_at(ids + 8ull * index->slots, slot);

		if (!row || memcmp(ids + 8 * slot, &id, sizeof(id)) == 0)
			return row <= index->units ? row : 0;
	}
	return 0;
}

/* Returns the index's version, or 0. */
static uint32_t find_parts(const struct elf_file *package, uint64_t id, struct unit_part *parts)
{
	struct unit_part table = section_of(package, ".debug_cu_index");
	struct package_index index;
	const uint8_t *cells;
	uint64_t row;

	if (table.size < sizeof(index))
		return 0;
	memcpy(&index, table.bytes, sizeof(index));
	if ((index.version != 2 && index.version != 5) || index.columns > PARTS ||
	    sizeof(index) + 12ull * index.slots + 4ull * index.columns * (1 + 2ull * index.units) >
	            table.size)
		return 0;
	row = row_of(&index, table.bytes + sizeof(index), id);
	cells = table.bytes + sizeof(index) + 12ull * index.slots;
	for (uint32_t column = 0; row && column < index.columns; column++) {
		uint32_t kind = word_at(cells, column), offset = word_at(cells, row * index.columns + column);
		uint32_t size = word_at(cells, (row + index.units) * index.columns + column);
		struct unit_part whole;

		if (kind >= PARTS || !part_names[kind] || (kind == PART_RANGES && index.version == 2))
			continue;
		whole = section_of(package, part_names[kind]);
		if (size && (uint64_t)offset + size <= whole.size)
			parts[kind] = (struct unit_part){whole.bytes + offset, size};
	}
	return parts[PART_INFO].size ? index.version : 0;
}

/* All units share the package's strings, which can be gigabytes. A unit gets only its own. */
static void gather_strings(struct unit_part all, GByteArray *offsets, size_t header_size, GByteArray *own)
{
	g_byte_array_append(own, (const guint8 *)"", 1);
	for (size_t at = header_size; at + 4 <= offsets->len; at += 4) {
		uint32_t from = word_at(offsets->data + at, 0), to = 0;
		const uint8_t *end = from < all.size ? memchr(all.bytes + from, 0, all.size - from) : NULL;

		if (end && own->len + (size_t)(end - all.bytes - from) < MIN(2 * all.size, INT32_MAX)) {
			to = own->len;
			g_byte_array_append(own, all.bytes + from, end + 1 - (all.bytes + from));
		}
		memcpy(offsets->data + at, &to, sizeof(to));
	}
}

static bool add_section(Elf *elf, GString *names, const char *name, unsigned type, struct unit_part part)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	GElf_Shdr header = {.sh_name = names->len, .sh_type = type};

	g_string_append_len(names, name, (gssize)strlen(name) + 1);
	if (!data)
		return false;
	data->d_buf = type == SHT_STRTAB ? names->str : (void *)part.bytes;
	data->d_size = type == SHT_STRTAB ? names->len : part.size;
	data->d_align = 1;
	return gelf_update_shdr(section, &header);
}

static bool write_unit(int fd, unsigned machine, const struct unit_part *parts, struct unit_part strings)
{
	Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
	Elf64_Ehdr *header = elf64_newehdr(elf);
	g_autoptr(GString) names = g_string_new_len("", 1);
	size_t count = 0;
	bool good = header && add_section(elf, names, ".debug_str.dwo", SHT_PROGBITS, strings);

	for (size_t kind = 0; good && kind < PARTS; kind++)
		if (part_names[kind] && parts[kind].size)
			good = add_section(elf, names, part_names[kind], SHT_PROGBITS, parts[kind]);
	good = good && add_section(elf, names, ".shstrtab", SHT_STRTAB, (struct unit_part){0}) &&
	       elf_getshdrnum(elf, &count) == 0;
	if (good) {
		header->e_ident[EI_DATA] = ELFDATA2LSB;
		header->e_type = ET_REL;
		header->e_machine = machine;
		header->e_version = EV_CURRENT;
		header->e_shstrndx = count - 1;
		good = elf_update(elf, ELF_C_WRITE) > 0;
	}
	elf_end(elf);
	return good;
}

int dwarf_package_extract(const struct elf_file *package, uint64_t id)
{
	struct unit_part parts[PARTS] = {0}, *part = &parts[PART_STRING_OFFSETS];
	uint32_t version = find_parts(package, id, parts);
	g_autoptr(GByteArray) offsets = g_byte_array_new();
	g_autoptr(GByteArray) strings = g_byte_array_new();
	int fd = version ? memfd_create("unit.dwo", MFD_CLOEXEC) : -1;

	if (fd < 0)
		return -1;
	if (part->size)
		g_byte_array_append(offsets, part->bytes, part->size);
	gather_strings(section_of(package, ".debug_str.dwo"), offsets, version == 5 ? 8 : 0, strings);
	part->bytes = offsets->data;
	if (write_unit(fd, package->machine, parts, (struct unit_part){strings->data, strings->len}))
		return fd;
	close(fd);
	return -1;
}
