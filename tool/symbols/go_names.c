/* Reads Go's pclntab, which stripping leaves in place. The layouts are those of runtime/symtab.go. */
#include "symbols/go_names.h"

#include <string.h>

#define MAGIC_1_16 0xfffffffau
#define MAGIC_1_18 0xfffffff0u
#define MAGIC_1_20 0xfffffff1u
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3
#define WORD UINT64_C(8)
/* In words from the start of the runtime's moduledata. */
#define MODULE_TEXT 22
#define MODULE_FUNCDATA_1_18 38
#define MODULE_FUNCDATA_1_20 40

/* The 32-bit fields that follow a function's entry address. */
enum { FIELD_NAME, FIELD_FILES = 4, FIELD_LINES, FIELD_PCDATA_COUNT, FIELD_UNIT, FIELD_START_LINE };

struct go_names {
	struct store *store;
	const struct elf_file *file;
	const uint8_t *bytes; /* from the header to the end of its segment */
	uint64_t address, size;
	uint32_t magic;
	uint64_t count, names, units, files, values, functions; /* all but the first are offsets in `bytes` */
	uint64_t text, funcdata;                                /* addresses; 0 where unknown */
};

struct go_entry {
	uint64_t start, end;
	uint64_t fields; /* their offset in the table */
};

/* Whatever lies outside the table reads as 0. */
static uint64_t number_at(const struct go_names *table, uint64_t offset, size_t size)
{
	uint64_t value = 0;

	if (offset < table->size && size <= table->size - offset)
		memcpy(&value, table->bytes + offset, size);
	return value;
}

static const char *string_at(const struct go_names *table, uint64_t offset)
{
	if (offset >= table->size || !table->bytes[offset] ||
	    !memchr(table->bytes + offset, 0, table->size - offset))
		return NULL;
	return store_string(table->store, (const char *)table->bytes + offset);
}

static size_t entry_size(const struct go_names *table)
{
	return table->magic == MAGIC_1_16 ? WORD : 4;
}

static bool read_header(struct go_names *table)
{
	uint64_t first = number_at(table, 0, WORD), at;
	uint64_t *offsets[] = {&table->names, &table->units, &table->files, &table->values,
	                       &table->functions};

	table->magic = (uint32_t)first;
	if ((table->magic != MAGIC_1_16 && table->magic != MAGIC_1_18 && table->magic != MAGIC_1_20) ||
	    (first >> 32 != 0x08010000 && first >> 32 != 0x08040000))
		return false;
	table->count = number_at(table, WORD, WORD);
	at = table->magic == MAGIC_1_16 ? 3 * WORD : 4 * WORD;
	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++, at += WORD) {
		*offsets[i] = number_at(table, at, WORD);
		if (*offsets[i] <= (i ? *offsets[i - 1] : at) || *offsets[i] >= table->size)
			return false;
	}
	return table->count && table->count < (table->size - table->functions) / (2 * entry_size(table));
}

/* A C linker merges the table into other sections, so it is looked for by its header. */
static bool find_header(struct go_names *table)
{
	GElf_Shdr section;
	uint64_t hint = elf_file_section(table->file, ".gopclntab", &section) ? section.sh_addr : 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(table->file->elf, i, &segment); i++) {
		const uint8_t *bytes = elf_file_code(table->file, segment.p_vaddr, segment.p_filesz);
		uint64_t from = hint ? hint - segment.p_vaddr : -segment.p_vaddr % WORD;

		if (segment.p_type != PT_LOAD || !bytes)
			continue;
		for (uint64_t at = from; at < segment.p_filesz; at += WORD) {
			table->bytes = bytes + at;
			table->address = segment.p_vaddr + at;
			table->size = segment.p_filesz - at;
			if (read_header(table))
				return true;
		}
	}
	return false;
}

/* In position-independent code a pointer's value may be only in its relocation. */
static const GElf_Rela *relocation_with(const struct elf_file *file, bool by_value, uint64_t wanted,
                                        GElf_Rela *entry)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_RELA
		                         ? elf_getdata(section, NULL)
		                         : NULL;

		for (int i = 0; data && gelf_getrela(data, i, entry); i++)
			if (!GELF_R_SYM(entry->r_info) &&
			    (by_value ? (uint64_t)entry->r_addend : entry->r_offset) == wanted)
				return entry;
	}
	return NULL;
}

static uint64_t pointer_at(const struct elf_file *file, uint64_t address)
{
	const uint8_t *bytes = elf_file_code(file, address, WORD);
	uint64_t value = 0;
	GElf_Rela entry;

	if (bytes)
		memcpy(&value, bytes, WORD);
	return !value && relocation_with(file, false, address, &entry) ? (uint64_t)entry.r_addend : value;
}

static bool is_module_data(const struct go_names *table, uint64_t address)
{
	return pointer_at(table->file, address + WORD) == table->address + table->names;
}

/* It begins with pointers to the header and to the names. */
static uint64_t find_module_data(const struct go_names *table)
{
	GElf_Phdr segment;
	GElf_Rela entry;

	for (int i = 0; gelf_getphdr(table->file->elf, i, &segment); i++) {
		const uint8_t *bytes = elf_file_code(table->file, segment.p_vaddr, segment.p_filesz);

		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W) || !bytes)
			continue;
		for (uint64_t at = -segment.p_vaddr % WORD; at + WORD <= segment.p_filesz; at += WORD)
			if (memcmp(bytes + at, &table->address, WORD) == 0 &&
			    is_module_data(table, segment.p_vaddr + at))
				return segment.p_vaddr + at;
	}
	if (relocation_with(table->file, true, table->address, &entry) &&
	    is_module_data(table, entry.r_offset))
		return entry.r_offset;
	return 0;
}

struct go_names *go_names_open(struct store *store, const struct elf_file *file)
{
	struct go_names table = {.store = store, .file = file};
	uint64_t module;

	if (!find_header(&table))
		return NULL;
	if (table.magic != MAGIC_1_16) {
		size_t funcdata = table.magic == MAGIC_1_18 ? MODULE_FUNCDATA_1_18 : MODULE_FUNCDATA_1_20;

		module = find_module_data(&table);
		table.text =
			pointer_at(file, module ? module + MODULE_TEXT * WORD : table.address + 3 * WORD);
		table.funcdata = module ? pointer_at(file, module + funcdata * WORD) : 0;
		if (!table.text)
			return NULL;
	}
	return memcpy(g_new(struct go_names, 1), &table, sizeof(table));
}

static uint64_t start_of(const struct go_names *table, uint64_t index)
{
	return table->text +
	       number_at(table, table->functions + index * 2 * entry_size(table), entry_size(table));
}

static bool find_function(const struct go_names *table, uint64_t address, struct go_entry *function)
{
	size_t size = entry_size(table);
	uint64_t low = 0, high = table->count;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		*(start_of(table, middle) <= address ? &low : &high) = middle;
	}
	function->start = start_of(table, low);
	function->end = start_of(table, low + 1);
	function->fields =
		table->functions + number_at(table, table->functions + (2 * low + 1) * size, size) + size;
	return address >= function->start && address < function->end;
}

static uint32_t field_of(const struct go_names *table, const struct go_entry *function, uint64_t index)
{
	return number_at(table, function->fields + 4 * index, 4);
}

static uint32_t take_varint(const struct go_names *table, uint64_t *at)
{
	uint32_t value = 0, byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 32; shift += 7) {
		byte = number_at(table, (*at)++, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* The value at `address` in a table of (change of value, change of address) pairs; or -1. */
static int32_t value_at(const struct go_names *table, const struct go_entry *function, uint32_t offset,
                        uint64_t address)
{
	uint64_t at = table->values + offset, reached = function->start;
	uint32_t value = -1;

	for (bool first = true; offset; first = false) {
		uint32_t change = take_varint(table, &at);

		if (!change && !first)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		reached += (uint64_t)take_varint(table, &at) * table->bytes[6];
		if (address < reached)
			return (int32_t)value;
	}
	return -1;
}

static void place_frame(const struct go_names *table, const struct go_entry *function, uint64_t address,
                        struct symbols_frame *frame)
{
	int32_t file = value_at(table, function, field_of(table, function, FIELD_FILES), address);
	int32_t line = value_at(table, function, field_of(table, function, FIELD_LINES), address);
	uint64_t index = (uint64_t)field_of(table, function, FIELD_UNIT) + (uint32_t)file;

	if (file >= 0)
		frame->file = string_at(table, table->files + number_at(table, table->units + 4 * index, 4));
	frame->line = MAX(line, 0);
	frame->decl_file = frame->file;
}

/* Names the call inlined at `*address`, if there is one, and moves that to where the call was made. */
static bool take_inlined(const struct go_names *table, const struct go_entry *function, uint64_t *address,
                         struct symbols_frame *frame)
{
	bool old = table->magic == MAGIC_1_18;
	uint64_t arrays = FIELD_START_LINE + (old ? 1 : 2), size = old ? 20 : 16;
	uint32_t pcdata_count = field_of(table, function, FIELD_PCDATA_COUNT), call[5], name, parent;
	const uint8_t *bytes;
	int32_t index;

	if (!table->funcdata || pcdata_count <= PCDATA_INLINE_INDEX ||
	    field_of(table, function, arrays - 1) >> 24 <= FUNCDATA_INLINE_TREE)
		return false;
	index = value_at(table, function, field_of(table, function, arrays + PCDATA_INLINE_INDEX), *address);
	bytes = elf_file_code(table->file,
	                      table->funcdata + (uint32_t)index * size +
	                              field_of(table, function, arrays + pcdata_count + FUNCDATA_INLINE_TREE),
	                      size);
	if (index < 0 || !bytes)
		return false;
	memcpy(call, bytes, size);
	name = call[old ? 3 : 1];
	parent = call[old ? 4 : 2];
	/* A later Go may move the tree, and then this is no entry of it. */
	if (name >= table->units - table->names || (name && table->bytes[table->names + name - 1]) ||
	    parent >= function->end - function->start)
		return false;
	frame->function = frame->linkage = string_at(table, table->names + name);
	frame->decl_line = old ? 0 : call[3];
	*address = function->start + parent;
	return frame->function != NULL;
}

size_t go_names_find(const struct go_names *table, uint64_t address, bool source,
                     struct symbols_frame *frames, uint64_t *start, uint64_t *end)
{
	struct go_entry function;
	struct symbols_frame *frame = frames;
	const char *name;

	if (!find_function(table, address, &function) ||
	    !(name = string_at(table, table->names + field_of(table, &function, FIELD_NAME))))
		return 0;
	for (;; frame++) {
		*frame = (struct symbols_frame){0};
		if (source)
			place_frame(table, &function, address, frame);
		if (!source || frame == frames + LOCATION_MAX_FRAMES - 1 ||
		    !take_inlined(table, &function, &address, frame))
			break;
	}
	frame->function = frame->linkage = name;
	frame->decl_line =
		source && table->magic == MAGIC_1_20 ? field_of(table, &function, FIELD_START_LINE) : 0;
	*start = function.start;
	*end = function.end;
	return frame - frames + 1;
}
