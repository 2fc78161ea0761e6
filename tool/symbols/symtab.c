/* The functions in a module's ELF symbol tables, with the best name for each among its aliases. */
#include "symbols/symtab.h"

#include "symbols/linkage.h"
#include "symbols/ranges.h"
#include <string.h>

#define VERSION_HIDDEN 0x8000

struct symbol {
	const char *name;
	const char *file; /* of a local symbol; or NULL */
	uint64_t section_end;
	uint8_t binding;
	bool outdated; /* a version kept for old programs, such as llseek */
};

struct symtab {
	GArray *symbols;
	GArray *sized, *unsized; /* ranges whose values index `symbols` */
	GHashTable *public_names;
	GHashTable *homes; /* a name up to its first dot -> its one file, or NULL if it has several */
	bool whole, may_be_folded;
};

/* Labels in assembly have no type. The ones that start with $ or . only mark kinds of content. */
static bool names_code(const GElf_Sym *symbol, const char *name)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (!name || !name[0])
		return false;
	return type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && !strchr("$.", name[0]));
}

static void add_symbols(struct symtab *table, Elf *elf, Elf_Scn *section, size_t strings, Elf_Data *versions)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr home = {0};
	size_t home_index = SHN_UNDEF;
	const char *file = NULL;
	GElf_Sym raw;

	for (int i = 1; data && gelf_getsym(data, i, &raw); i++) {
		struct symbol symbol = {.binding = GELF_ST_BIND(raw.st_info)};
		GElf_Versym version;

		if (GELF_ST_TYPE(raw.st_info) == STT_FILE)
			file = elf_strptr(elf, strings, raw.st_name);
		if (raw.st_shndx == SHN_UNDEF || raw.st_shndx >= SHN_LORESERVE)
			continue;
		if (raw.st_shndx != home_index && !gelf_getshdr(elf_getscn(elf, raw.st_shndx), &home))
			continue;
		home_index = raw.st_shndx;
		if (!(home.sh_flags & SHF_EXECINSTR))
			continue;
		symbol.name = elf_strptr(elf, strings, raw.st_name);
		if (!names_code(&raw, symbol.name))
			continue;
		symbol.file = symbol.binding == STB_LOCAL && file && file[0] ? file : NULL;
		symbol.section_end = home.sh_addr + home.sh_size;
		symbol.outdated =
			versions && gelf_getversym(versions, i, &version) && version & VERSION_HIDDEN;
		ranges_add(raw.st_size ? table->sized : table->unsized, raw.st_value,
		           raw.st_value + raw.st_size, 0, table->symbols->len);
		g_array_append_val(table->symbols, symbol);
	}
}

static Elf_Scn *section_of_type(Elf *elf, unsigned type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

static void add_file(struct symtab *table, Elf *elf)
{
	GElf_Shdr header;
	Elf_Scn *section = section_of_type(elf, SHT_GNU_versym, &header);
	Elf_Data *versions = section ? elf_getdata(section, NULL) : NULL;

	if ((section = section_of_type(elf, SHT_SYMTAB, &header))) {
		table->whole = true;
		add_symbols(table, elf, section, header.sh_link, NULL);
	}
	if ((section = section_of_type(elf, SHT_DYNSYM, &header)))
		add_symbols(table, elf, section, header.sh_link, versions);
}

struct symtab *symtab_new(struct elf_file *const *files, size_t count, bool may_be_folded)
{
	struct symtab *table = g_new0(struct symtab, 1);

	table->may_be_folded = may_be_folded;
	table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	table->sized = ranges_new();
	table->unsized = ranges_new();
	for (size_t i = 0; i < count; i++)
		if (files[i])
			add_file(table, files[i]->elf);
	ranges_sort(table->sized);
	ranges_sort(table->unsized);
	return table;
}

void symtab_free(struct symtab *table)
{
	if (!table)
		return;
	g_array_unref(table->symbols);
	g_array_unref(table->sized);
	g_array_unref(table->unsized);
	g_clear_pointer(&table->public_names, g_hash_table_unref);
	g_clear_pointer(&table->homes, g_hash_table_unref);
	g_free(table);
}

static const struct symbol *symbol_of(const struct symtab *table, const struct range *range)
{
	return &g_array_index(table->symbols, struct symbol, range->value);
}

/* Lower is better: exported, current, with few underscores, strong, short. */
static uint64_t demerit(const struct symbol *symbol)
{
	size_t length = strcspn(symbol->name, "@");
	bool outdated = symbol->outdated || (symbol->name[length] && symbol->name[length + 1] != '@');
	/* The vDSO's short names are the C library's too, and a call from one to the other is no recursion.
	 */
	size_t underscores = g_str_has_prefix(symbol->name, "__vdso_") ? 0 : strspn(symbol->name, "_");

	return (uint64_t)(symbol->binding == STB_LOCAL) << 50 | (uint64_t)outdated << 49 |
	       (uint64_t)MIN(underscores, 255) << 41 | (uint64_t)(symbol->binding == STB_WEAK) << 40 |
	       MIN(length, UINT32_MAX);
}

/* The best of the symbols that start where `range` does and are at least as long. */
static const struct symbol *best_alias(const struct symtab *table, const GArray *ranges,
                                       const struct range *range)
{
	const struct symbol *best = symbol_of(table, range);
	uint64_t least = demerit(best);

	for (size_t i = ranges_upto(ranges, range->start);
	     i-- && ranges_at(ranges, i)->start == range->start;) {
		const struct symbol *alias = symbol_of(table, ranges_at(ranges, i));
		uint64_t score = demerit(alias);

		if (ranges_at(ranges, i)->end >= range->end &&
		    (score < least || (score == least && strcmp(alias->name, best->name) < 0))) {
			best = alias;
			least = score;
		}
	}
	return best;
}

bool symtab_find(const struct symtab *table, uint64_t address, struct symtab_match *match)
{
	const struct range *range = ranges_find(table->sized, address);

	if (range)
		*match = (struct symtab_match){best_alias(table, table->sized, range)->name, range->start,
		                               range->end};
	return range != NULL;
}

bool symtab_find_unsized(const struct symtab *table, uint64_t address, struct symtab_match *match)
{
	size_t labels = ranges_upto(table->unsized, address), functions = ranges_upto(table->sized, address);
	const struct range *range = labels ? ranges_at(table->unsized, labels - 1) : NULL;
	const struct symbol *symbol;

	if (!range || (functions && ranges_at(table->sized, functions - 1)->reach > range->start))
		return false;
	symbol = best_alias(table, table->unsized, range);
	*match = (struct symtab_match){symbol->name, range->start, symbol->section_end};
	if (labels < table->unsized->len)
		match->end = MIN(match->end, ranges_at(table->unsized, labels)->start);
	if (functions < table->sized->len)
		match->end = MIN(match->end, ranges_at(table->sized, functions)->start);
	return address < match->end;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct symtab_alias *)left)->name, ((const struct symtab_alias *)right)->name);
}

GArray *symtab_aliases(const struct symtab *table, const struct symtab_match *match)
{
	GArray *aliases = g_array_new(FALSE, FALSE, sizeof(struct symtab_alias));
	struct symtab_alias own = {.name = match->name};

	for (size_t i = ranges_upto(table->sized, match->start);
	     i-- && ranges_at(table->sized, i)->start == match->start;) {
		const struct symbol *symbol = symbol_of(table, ranges_at(table->sized, i));
		struct symtab_alias alias = {symbol->name, symbol->binding, symbol->outdated};

		if (symbol->name == match->name)
			own = alias;
		else if (ranges_at(table->sized, i)->end == match->end)
			g_array_append_val(aliases, alias);
	}
	g_array_sort(aliases, by_name);
	return g_array_prepend_val(aliases, own);
}

static guint stem_hash(const void *name)
{
	guint hash = 5381;

	for (const char *at = name; *at && *at != '.'; at++)
		hash = hash * 33 + *at;
	return hash;
}

static gboolean stem_equal(const void *left, const void *right)
{
	size_t length = strcspn(left, ".");

	return length == strcspn(right, ".") && memcmp(left, right, length) == 0;
}

/* A clone is local even where its function is not, so it is evidence of nothing. */
static void find_homes(struct symtab *table)
{
	table->homes = g_hash_table_new(stem_hash, stem_equal);
	for (size_t i = 0; i < table->symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
		const char *home = symbol->file ? symbol->file : "";
		void *known;

		if (name_is_global_cplusplus(symbol->name) || strstr(symbol->name, ".cold") ||
		    strstr(symbol->name, ".part."))
			continue;
		if (g_hash_table_lookup_extended(table->homes, symbol->name, NULL, &known) &&
		    g_strcmp0(known, home) != 0)
			home = NULL;
		g_hash_table_insert(table->homes, (void *)symbol->name, (void *)home);
	}
}

const char *symtab_file_of_namesake(struct symtab *table, const struct symtab_match *match)
{
	const struct symbol *symbol = NULL;
	void *home;

	for (size_t i = ranges_upto(table->sized, match->start);
	     !symbol && i-- && ranges_at(table->sized, i)->start == match->start;)
		if (symbol_of(table, ranges_at(table->sized, i))->name == match->name)
			symbol = symbol_of(table, ranges_at(table->sized, i));
	if (!symbol || !symbol->file || name_is_global_cplusplus(symbol->name))
		return NULL;
	if (!table->homes)
		find_homes(table);
	return g_hash_table_lookup_extended(table->homes, symbol->name, NULL, &home) && !home ? symbol->file
	                                                                                      : NULL;
}

bool symtab_is_whole(const struct symtab *table)
{
	return table->whole;
}

static bool is_internal(const char *name)
{
	return name[0] == '_' && name[1] != 'Z' && name[1] != 'R';
}

const char *symtab_public_name(struct symtab *table, const char *name)
{
	const struct range *range;
	const char *alias;

	if (!is_internal(name))
		return name;
	if (!table->public_names) {
		table->public_names = g_hash_table_new(g_str_hash, g_str_equal);
		for (size_t i = 0; i < table->sized->len; i++) {
			range = ranges_at(table->sized, i);
			if (is_internal(symbol_of(table, range)->name))
				g_hash_table_insert(table->public_names,
				                    (void *)symbol_of(table, range)->name, (void *)range);
		}
	}
	range = g_hash_table_lookup(table->public_names, name);
	alias = range ? best_alias(table, table->sized, range)->name : name;
	return table->may_be_folded && name[1] != '_' && !strstr(name, alias) ? name : alias;
}
