/* Linkers (--icf) and compilers keep one copy of functions whose code is identical. Nothing in a symbol
 * table marks that, so it is told from the names: an alias resembles its function's name. */
#include "symbols/twins.h"

#include "symbols/linkage.h"
#include <string.h>

#define NAMES_SHOWN 3
#define LONG_ENOUGH 120

enum folding twins_folding(const struct elf_file *file)
{
	GElf_Shdr header;
	const Elf_Data *comment = file ? elf_file_data(file, ".comment", &header) : NULL;

	if (comment && (memmem(comment->d_buf, comment->d_size, "LLD ", 4) ||
	                memmem(comment->d_buf, comment->d_size, "mold ", 5)))
		return FOLDING_KEEPS_SYMBOLS;
	return file && elf_file_section(file, ".note.gnu.gold-version", &header) ? FOLDING_DROPS_LOCALS
	                                                                         : FOLDING_NONE;
}

static bool is_global_c(const struct symtab_alias *alias)
{
	return !name_is_mangled(alias->name) && alias->binding != STB_LOCAL;
}

static bool is_decorated(const struct symtab_alias *alias)
{
	return alias->name[0] == '_' || alias->binding == STB_WEAK;
}

/* As __libc_malloc is to malloc, and fopen64 to fopen. But step2 is no alias of step, nor is a plain
 * parse_all of a plain parse. */
static bool resembles(const struct symtab_alias *one, const struct symtab_alias *other)
{
	g_autofree char *first = name_undecorated(one->name + strspn(one->name, "_"), false);
	g_autofree char *second = name_undecorated(other->name + strspn(other->name, "_"), false);
	const char *longer = strlen(first) > strlen(second) ? first : second;
	const char *shorter = longer == first ? second : first;
	bool decorated = is_decorated(one) || is_decorated(other);

	for (const char *at = longer; *shorter && (at = strstr(at, shorter)); at++) {
		const char *rest = at + strlen(shorter);

		if ((at == longer || (decorated && at[-1] == '_')) &&
		    (!*rest || strcmp(rest, "64") == 0 || (decorated && *rest == '_')))
			return true;
	}
	return false;
}

static bool is_twin(const struct symtab_alias *own, const struct symtab_alias *other, bool folding_linker)
{
	if (name_is_mangled(own->name) && name_is_mangled(other->name))
		return true;
	if (name_is_mangled(own->name) || name_is_mangled(other->name))
		return folding_linker &&
		       !g_str_has_prefix(name_is_mangled(own->name) ? other->name : own->name, "__");
	if (other->outdated || resembles(own, other))
		return false;
	/* Two underscores mark the C library's own names, which are full of aliases. */
	if (g_str_has_prefix(own->name, "__") || g_str_has_prefix(other->name, "__"))
		return false;
	/* A compiler folds only a function whose address no other file can take. */
	return folding_linker || (!is_global_c(other) && !is_decorated(own) && !is_decorated(other));
}

/* A constructor's several symbols, and a function's clones, demangle alike. */
static char *identity_of(const char *symbol)
{
	g_autofree char *linkage = name_undecorated(symbol, false), *name = name_demangled(linkage);
	g_autofree char *parameters = name_parameters(linkage);

	return g_strconcat(name, parameters, NULL);
}

GPtrArray *twins_find(const struct symtab *table, const struct symtab_match *match, bool folding_linker)
{
	g_autoptr(GArray) aliases = symtab_aliases(table, match);
	g_autoptr(GHashTable) seen = NULL;
	g_autoptr(GPtrArray) twins = NULL;
	const struct symtab_alias *own;

	if (aliases->len < 2)
		return NULL;
	own = &g_array_index(aliases, struct symtab_alias, 0);
	seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	twins = g_ptr_array_new();
	for (const struct symtab_alias *alias = own; alias < own + aliases->len; alias++)
		if ((alias == own || is_twin(own, alias, folding_linker)) &&
		    g_hash_table_add(seen, identity_of(alias->name)))
			g_ptr_array_add(twins, (void *)alias->name);
	return twins->len > 1 ? g_steal_pointer(&twins) : NULL;
}

const char *twins_name(struct store *store, const struct symbols_frame *frames, size_t count)
{
	GString *text = g_string_new(NULL);
	size_t shown = 0;

	for (; shown < MIN(count, NAMES_SHOWN) && text->len < LONG_ENOUGH; shown++) {
		bool overloaded = false;

		for (size_t i = 0; i < count; i++)
			overloaded |= i != shown && frames[i].function == frames[shown].function;
		g_autofree char *parameters = overloaded ? name_parameters(frames[shown].linkage) : NULL;

		g_string_append_printf(text, "%s%s%s", shown ? " | " : "", frames[shown].function,
		                       parameters ? parameters : "");
	}
	if (shown < count)
		g_string_append_printf(text, " | %zu more", count - shown);
	return store_take(store, g_string_free(text, FALSE));
}
