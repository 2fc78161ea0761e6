/* Names PLT stubs. Linkers differ in layout and order, so the stub's own instructions are read. */
#include "symbols/plt.h"

#include <string.h>

struct stub {
	uint64_t start, end;
	uint64_t slot; /* the GOT entry that it jumps through, or 0 */
	int64_t index; /* or its entry in .rela.plt, or -1 */
};

static int32_t word_at(const uint8_t *bytes)
{
	int32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static bool decode_x86_64(const uint8_t *code, const GElf_Shdr *section, uint64_t address, struct stub *stub)
{
	static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
	/* Stubs that are never bound lazily may be a bare jump and two bytes of padding. */
	bool is_short = section->sh_entsize == 8 || (section->sh_size >= 8 && code[0] == 0xff &&
	                                             code[1] == 0x25 && code[6] == 0x66 && code[7] == 0x90);
	uint64_t size = is_short ? 8 : 16, first = (address - section->sh_addr) / size * size;
	uint8_t bytes[32] = {0};
	size_t at = 0;

	memcpy(bytes, code + first, MIN(size, section->sh_size - first));
	*stub = (struct stub){section->sh_addr + first, section->sh_addr + first + size, 0, -1};
	if (memcmp(bytes, endbr64, sizeof(endbr64)) == 0)
		at += sizeof(endbr64);
	if (bytes[at] == 0x68) { /* push $index: the lazy half of a stub in .plt.sec */
		stub->index = word_at(bytes + at + 1);
		return true;
	}
	if (bytes[at] == 0x41 && bytes[at + 1] == 0xbb) /* mov $index, %r11d */
		at += 6;
	if (bytes[at] == 0xf2) /* bnd */
		at++;
	if (bytes[at] != 0xff || bytes[at + 1] != 0x25) /* jmp *slot(%rip) */
		return false;
	stub->slot = stub->start + at + 6 + word_at(bytes + at + 2);
	return true;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17 */
static bool decode_aarch64(const uint8_t *code, const GElf_Shdr *section, uint64_t address, struct stub *stub)
{
	const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
	uint64_t at = (address - section->sh_addr) & ~(uint64_t)3, size = section->sh_size & ~(uint64_t)3,
		 end;
	uint32_t adrp, ldr;
	int64_t pages;

	if (at + 4 < size && (uint32_t)word_at(code + at) == bti_c)
		at += 4;
	if (at >= size)
		return false;
	while (adrp = word_at(code + at), (adrp & 0x9f00001f) != 0x90000010) {
		if (at == 0)
			return false;
		at -= 4;
	}
	for (end = at + 4; end < size && (uint32_t)word_at(code + end) != br_x17;)
		end += 4;
	if (end >= size || address > section->sh_addr + end + 3)
		return false;
	ldr = word_at(code + at + 4);
	if ((ldr & 0xffc003ff) != 0xf9400211)
		return false;
	pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
	*stub = (struct stub){section->sh_addr + at, section->sh_addr + end + 4, 0, -1};
	stub->slot = (stub->start & ~(uint64_t)0xfff) + pages * 4096 + (uint64_t)(ldr >> 10 & 0xfff) * 8;
	if (at >= 4 && (uint32_t)word_at(code + at - 4) == bti_c)
		stub->start -= 4;
	return true;
}

static const char *target_of(Elf *elf, const struct symtab *table, const GElf_Shdr *relocations,
                             const GElf_Rela *entry)
{
	Elf_Scn *section = elf_getscn(elf, relocations->sh_link);
	struct symtab_match resolver;
	GElf_Shdr header;
	GElf_Sym symbol;

	/* A call to one of the module's own indirect functions has only its resolver's address. */
	if (GELF_R_SYM(entry->r_info) == STN_UNDEF)
		return symtab_find(table, entry->r_addend, &resolver) ? resolver.name : NULL;
	if (!gelf_getshdr(section, &header) ||
	    !gelf_getsym(elf_getdata(section, NULL), (int)GELF_R_SYM(entry->r_info), &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static const char *name_of(const struct elf_file *file, const struct symtab *table, const struct stub *stub)
{
	static const char *const sections[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};

	for (size_t s = 0; s < G_N_ELEMENTS(sections); s++) {
		GElf_Shdr header;
		Elf_Data *data = elf_getdata(elf_file_section(file, sections[s], &header), NULL);
		GElf_Rela entry;

		for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
			if (stub->slot ? entry.r_offset == stub->slot : s == 0 && i == stub->index)
				return target_of(file->elf, table, &header, &entry);
	}
	return NULL;
}

bool plt_find(const struct elf_file *file, const struct symtab *table, uint64_t address,
              struct symtab_match *match)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"};

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		GElf_Shdr header;
		Elf_Data *data = elf_file_data(file, sections[i], &header);
		struct stub stub;

		if (!data || data->d_size != header.sh_size || address - header.sh_addr >= header.sh_size)
			continue;
		if (!(file->machine == EM_X86_64 && decode_x86_64(data->d_buf, &header, address, &stub)) &&
		    !(file->machine == EM_AARCH64 && decode_aarch64(data->d_buf, &header, address, &stub)))
			return false;
		*match = (struct symtab_match){name_of(file, table, &stub), stub.start, stub.end};
		return match->name && match->name[0];
	}
	return false;
}
