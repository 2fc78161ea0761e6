/* Where functions begin and end according to .eh_frame. libdw splits the section into entries, and
 * leaves their addresses encoded. */
#include "symbols/bounds.h"

#include "symbols/ranges.h"
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define FORMAT_MASK 0x0f
#define RELATION_MASK 0xf0

/* What an FDE needs of its CIE. */
struct common {
	Dwarf_Off offset;
	uint8_t encoding;
	bool signal;
};

/* Linkers take fixed-size forms only. Any other gives 0. */
static size_t encoded_size(uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
	case DW_EH_PE_sdata4:
		return 4;
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return 8;
	default:
		return 0;
	}
}

static uint64_t decode(const uint8_t *bytes, uint8_t encoding)
{
	uint64_t value = 0;

	memcpy(&value, bytes, encoded_size(encoding));
	return (encoding & FORMAT_MASK) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
}

static struct common read_common(const unsigned char *ident, Elf_Data *data, Dwarf_Off offset)
{
	struct common common = {.offset = offset, .encoding = DW_EH_PE_omit};
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	size_t at = 0;

	if (offset >= data->d_size || dwarf_next_cfi(ident, data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return common;
	common.encoding = DW_EH_PE_absptr;
	common.signal = strchr(entry.cie.augmentation, 'S') != NULL;
	for (const char *letter = entry.cie.augmentation; *letter && at < entry.cie.augmentation_data_size;
	     letter++) {
		if (*letter == 'R')
			common.encoding = entry.cie.augmentation_data[at++];
		else if (*letter == 'P')
			at += 1 + encoded_size(entry.cie.augmentation_data[at]);
		else if (*letter == 'L')
			at++;
	}
	return common;
}

GArray *bounds_read(const struct elf_file *file)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(file->elf, NULL);
	GArray *bounds = ranges_new();
	struct common common = {.offset = (Dwarf_Off)-1, .encoding = DW_EH_PE_omit};
	GElf_Shdr header;
	Elf_Data *data = elf_file_data(file, ".eh_frame", &header);
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	for (Dwarf_Off at = 0; data && dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0; at = next) {
		uint64_t start, size;

		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != common.offset)
			common = read_common(ident, data, entry.fde.CIE_pointer);
		size = encoded_size(common.encoding);
		if (!size || entry.fde.end - entry.fde.start < (ptrdiff_t)(2 * size))
			continue;
		start = decode(entry.fde.start, common.encoding);
		if ((common.encoding & RELATION_MASK) == DW_EH_PE_pcrel)
			start += header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf);
		else if (common.encoding & RELATION_MASK)
			continue;
		ranges_add(bounds, start, start + decode(entry.fde.start + size, common.encoding), 0,
		           common.signal);
	}
	ranges_sort(bounds);
	return bounds;
}
