/* Works out from a file's program headers where the sections that name its code were. */
#include "symbols/sectionless.h"

#include <dwarf.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_SECTIONS 32

enum { AT_NAMES = 1, AT_STRINGS, AT_SYMBOLS, AT_FRAMES, AT_FIRST_FREE };

static const char section_names[] = "\0.eh_frame";

struct rebuilt {
	const struct elf_file *file;
	Elf64_Shdr sections[MAX_SECTIONS];
	size_t count;
};

static uint32_t word_at(const struct elf_file *file, uint64_t address)
{
	const uint8_t *bytes = elf_file_code(file, address, 4);
	uint32_t word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

static Elf64_Shdr section_at(const struct elf_file *file, unsigned type, uint64_t address, uint64_t size)
{
	const uint8_t *bytes = elf_file_code(file, address, size);

	if (!bytes)
		return (Elf64_Shdr){0};
	return (Elf64_Shdr){
		.sh_type = type, .sh_addr = address, .sh_offset = bytes - file->bytes, .sh_size = size};
}

/* The table does not state it: the last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, uint64_t table)
{
	uint64_t buckets = word_at(file, table), first = word_at(file, table + 4), last = 0;
	uint64_t at = table + 16 + 8ull * word_at(file, table + 8), chains = at + 4 * buckets;

	if (!elf_file_code(file, at, 4 * buckets))
		return 0;
	for (; at < chains; at += 4)
		last = MAX(last, word_at(file, at));
	if (last < first)
		return first;
	for (at = chains + 4 * (last - first); elf_file_code(file, at, 4) && !(word_at(file, at) & 1);
	     at += 4)
		last++;
	return last + 1;
}

static void add_symbols(struct rebuilt *rebuilt, const GElf_Phdr *segment)
{
	const struct elf_file *file = rebuilt->file;
	const uint8_t *bytes = elf_file_code(file, segment->p_vaddr, segment->p_filesz);
	uint64_t values[DT_NUM] = {0}, count = 0;
	Elf64_Dyn entry = {.d_tag = DT_NEEDED};

	for (size_t at = 0; bytes && entry.d_tag && at + sizeof(entry) <= segment->p_filesz;
	     at += sizeof(entry)) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if ((uint64_t)entry.d_tag < DT_NUM)
			values[entry.d_tag] = entry.d_un.d_val;
		else if (entry.d_tag == DT_GNU_HASH && !count)
			count = count_by_gnu_hash(file, entry.d_un.d_ptr);
	}
	if (!count && values[DT_HASH])
		count = word_at(file, values[DT_HASH] + 4);
	rebuilt->sections[AT_STRINGS] = section_at(file, SHT_STRTAB, values[DT_STRTAB], values[DT_STRSZ]);
	rebuilt->sections[AT_SYMBOLS] =
		section_at(file, SHT_DYNSYM, values[DT_SYMTAB], count * sizeof(Elf64_Sym));
	rebuilt->sections[AT_SYMBOLS].sh_link = AT_STRINGS;
	rebuilt->sections[AT_SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
}

static void add_frames(struct rebuilt *rebuilt, uint64_t header)
{
	const struct elf_file *file = rebuilt->file;
	uint64_t start = header + 4 + (int32_t)word_at(file, header + 4), size = 0;

	if ((word_at(file, header) >> 8 & 0xff) != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return;
	for (uint64_t length;
	     (length = word_at(file, start + size)) && elf_file_code(file, start, size + 4 + length);)
		size += 4 + length;
	rebuilt->sections[AT_FRAMES] = section_at(file, SHT_PROGBITS, start, size);
	rebuilt->sections[AT_FRAMES].sh_name = 1;
}

static void add_segment(struct rebuilt *rebuilt, const GElf_Phdr *segment)
{
	bool code = segment->p_type == PT_LOAD && segment->p_flags & PF_X;
	Elf64_Shdr *section = &rebuilt->sections[rebuilt->count];

	if (segment->p_type == PT_DYNAMIC)
		add_symbols(rebuilt, segment);
	if (segment->p_type == PT_GNU_EH_FRAME)
		add_frames(rebuilt, segment->p_vaddr);
	if ((!code && segment->p_type != PT_NOTE) || rebuilt->count == MAX_SECTIONS)
		return;
	*section = section_at(rebuilt->file, code ? SHT_PROGBITS : SHT_NOTE, segment->p_vaddr,
	                      segment->p_filesz);
	section->sh_flags = SHF_ALLOC | (code ? SHF_EXECINSTR : 0);
	section->sh_addralign = code ? 1 : segment->p_align;
	rebuilt->count++;
}

/* They still carry the numbers of the sections that are gone. */
static void rehome_symbols(const struct rebuilt *rebuilt, uint8_t *bytes)
{
	const Elf64_Shdr *table = &rebuilt->sections[AT_SYMBOLS];
	Elf64_Sym symbol;

	for (uint64_t at = table->sh_offset; at < table->sh_offset + table->sh_size; at += sizeof(symbol)) {
		memcpy(&symbol, bytes + at, sizeof(symbol));
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE)
			continue;
		symbol.st_shndx = SHN_UNDEF;
		for (size_t i = AT_FIRST_FREE; i < rebuilt->count; i++)
			if (rebuilt->sections[i].sh_flags & SHF_EXECINSTR &&
			    symbol.st_value - rebuilt->sections[i].sh_addr < rebuilt->sections[i].sh_size)
				symbol.st_shndx = i;
		memcpy(bytes + at, &symbol, sizeof(symbol));
	}
}

static void *rebuild(const struct elf_file *file, size_t *size)
{
	struct rebuilt rebuilt = {.file = file, .count = AT_FIRST_FREE};
	size_t headers_at = (file->size + 7) / 8 * 8, names_at = headers_at + sizeof(rebuilt.sections);
	GElf_Ehdr header;
	GElf_Phdr segment;
	uint8_t *bytes;

	if (!gelf_getehdr(file->elf, &header) || header.e_shoff || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		add_segment(&rebuilt, &segment);
	rebuilt.sections[AT_NAMES] =
		(Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = sizeof(section_names)};
	*size = names_at + sizeof(section_names);
	bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	header.e_shoff = headers_at;
	header.e_shentsize = sizeof(Elf64_Shdr);
	header.e_shnum = rebuilt.count;
	header.e_shstrndx = AT_NAMES;
	memcpy(bytes, file->bytes, file->size);
	rehome_symbols(&rebuilt, bytes);
	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + headers_at, rebuilt.sections, sizeof(rebuilt.sections));
	memcpy(bytes + names_at, section_names, sizeof(section_names));
	return bytes;
}

struct elf_file *sectionless_complete(struct elf_file *file)
{
	size_t size = 0;
	void *bytes = file ? rebuild(file, &size) : NULL;

	return bytes ? elf_file_replace(file, bytes, size) : file;
}
