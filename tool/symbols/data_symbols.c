/* Reads the data symbols. Of aliases, one with no underscore in front is preferred. */
#include "symbols/data_symbols.h"

#include "symbols/linkage.h"
#include "symbols/ranges.h"
#include <inttypes.h>

struct data_symbols {
	GArray *ranges; /* whose values index `names` */
	GPtrArray *names;
};

static void add_table(struct data_symbols *variables, Elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, strings, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || !symbol.st_size || !name || !*name ||
		    symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE)
			continue;
		ranges_add(variables->ranges, symbol.st_value, symbol.st_value + symbol.st_size, *name != '_',
		           variables->names->len);
		g_ptr_array_add(variables->names, (void *)name);
	}
}

struct data_symbols *data_symbols_new(struct elf_file *const *files, size_t count)
{
	struct data_symbols *variables = g_new(struct data_symbols, 1);
	GElf_Shdr header;

	*variables = (struct data_symbols){ranges_new(), g_ptr_array_new()};
	for (size_t i = 0; i < count; i++)
		for (Elf_Scn *section = NULL; files[i] && (section = elf_nextscn(files[i]->elf, section));)
			if (gelf_getshdr(section, &header) &&
			    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
				add_table(variables, files[i]->elf, section, header.sh_link);
	ranges_sort(variables->ranges);
	return variables;
}

void data_symbols_free(struct data_symbols *variables)
{
	g_array_unref(variables->ranges);
	g_ptr_array_unref(variables->names);
	g_free(variables);
}

char *data_symbols_describe(const struct data_symbols *variables, uint64_t address)
{
	const struct range *range = ranges_find(variables->ranges, address);
	g_autofree char *plain =
		range ? name_undecorated(variables->names->pdata[range->value], false) : NULL;
	g_autofree char *name = plain ? name_demangled(plain) : NULL;

	if (!name || address == range->start)
		return g_steal_pointer(&name);
	return g_strdup_printf("%s+0x%" PRIx64, name, address - range->start);
}
