/* The names of functions and source files in DWARF entries, each worked out once. */
#include "symbols/die_names.h"

#include "symbols/linkage.h"
#include "symbols/signature.h"
#include <dwarf.h>
#include <string.h>

/* These bound the work on a damaged file, whose references may form a loop. */
#define MAX_REFERENCES 16
#define MAX_SCOPES 64
#define MAX_ENCLOSING_FUNCTIONS 8

/* The tables are keyed by addresses in libdw's sections, which are unique across files. */
struct die_names {
	struct store *store;
	struct symtab *table;
	GHashTable *functions; /* entry -> struct symbols_frame */
	GHashTable *paths;     /* libdw's string -> stored string */
	GHashTable *children;  /* entry -> GArray of Dwarf_Die */
	GHashTable *copies;    /* entry -> the address of its out-of-line copy */
	GHashTable *owners;    /* the reverse, to notice copies that were folded */
};

struct die_names *die_names_new(struct store *store, struct symtab *table)
{
	struct die_names *names = g_new0(struct die_names, 1);

	names->store = store;
	names->table = table;
	names->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	names->paths = g_hash_table_new(NULL, NULL);
	names->copies = g_hash_table_new(NULL, NULL);
	names->owners = g_hash_table_new(NULL, NULL);
	names->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	return names;
}

void die_names_free(struct die_names *names)
{
	g_hash_table_unref(names->functions);
	g_hash_table_unref(names->paths);
	g_hash_table_unref(names->copies);
	g_hash_table_unref(names->owners);
	g_hash_table_unref(names->children);
	g_free(names);
}

const char *die_names_path(struct die_names *names, Dwarf_Die *unit, const char *path)
{
	const char *stored = path ? g_hash_table_lookup(names->paths, path) : NULL, *folder;
	char *whole, *dot;

	if (stored || !path || strcmp(path, "???") == 0)
		return stored;
	/* libdw has already joined the paths that are in the unit's own folder, even a relative one. */
	folder = die_string(unit, DW_AT_comp_dir);
	if (path[0] == '/' || !folder || (g_str_has_prefix(path, folder) && path[strlen(folder)] == '/'))
		whole = g_strdup(path);
	else
		whole = g_build_filename(folder, path, NULL);
	/* ".." stays: it may follow a symbolic link. */
	while ((dot = strstr(whole, "/./")))
		memmove(dot, dot + 2, strlen(dot + 2) + 1);
	stored = store_string(names->store, whole + (g_str_has_prefix(whole, "./") ? 2 : 0));
	g_free(whole);
	g_hash_table_insert(names->paths, (void *)path, (void *)stored);
	return stored;
}

const char *die_names_file(struct die_names *names, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute value;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;
	size_t count;

	/* The index counts in the unit that holds the attribute, which need not be the entry's. */
	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &index) != 0 ||
	    !dwarf_cu_die(value.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, &count) != 0 || index >= count)
		return NULL;
	return die_names_path(names, &unit, dwarf_filesrc(files, index, NULL, NULL));
}

static Dwarf_Die follow(Dwarf_Die die, unsigned attribute)
{
	Dwarf_Attribute value;
	Dwarf_Die next;

	for (int i = 0; i < MAX_REFERENCES && dwarf_formref_die(dwarf_attr(&die, attribute, &value), &next);
	     i++)
		die = next;
	return die;
}

/* Moves `scope` to its child that is or holds `target`. Entries have no link to their parents. */
static bool step_towards(struct die_names *names, Dwarf_Die *scope, const Dwarf_Die *target)
{
	GArray *children = g_hash_table_lookup(names->children, scope->addr);
	size_t low = 0, high;
	Dwarf_Die child;

	if (!children) {
		children = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
		for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
			g_array_append_val(children, child);
		g_hash_table_insert(names->children, scope->addr, children);
	}
	for (high = children->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (g_array_index(children, Dwarf_Die, middle).addr <= target->addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		*scope = g_array_index(children, Dwarf_Die, low - 1);
	return low != 0;
}

static const char *linkage_of(Dwarf_Die *die)
{
	const char *linkage = die_string(die, DW_AT_linkage_name);

	return linkage ? linkage : die_string(die, DW_AT_MIPS_linkage_name);
}

/* GCC gives no linkage name to C++ functions that are local to a file, lambdas among them, so their
 * full names are put together from the scopes around their declarations. */
static void append_qualified(struct die_names *names, GString *text, Dwarf_Die *function, unsigned depth)
{
	Dwarf_Die target = follow(follow(*function, DW_AT_abstract_origin), DW_AT_specification), scope;
	const char *name = die_string(function, DW_AT_name), *linkage = linkage_of(function);
	bool inside = dwarf_diecu(&target, &scope, NULL, NULL) && depth < MAX_ENCLOSING_FUNCTIONS;

	if (name_is_mangled(linkage)) {
		g_autofree char *demangled = name_demangled(linkage);

		g_string_assign(text, demangled);
		return;
	}
	for (int i = 0;
	     inside && i < MAX_SCOPES && step_towards(names, &scope, &target) && scope.addr != target.addr;
	     i++) {
		const char *part = die_string(&scope, DW_AT_name);
		int tag = dwarf_tag(&scope);

		if (tag == DW_TAG_lexical_block)
			continue;
		if (tag == DW_TAG_subprogram) {
			g_string_truncate(text, 0);
			append_qualified(names, text, &scope, depth + 1);
		} else if (part) {
			g_string_append(text, part);
		} else if (tag == DW_TAG_namespace) {
			g_string_append(text, "(anonymous namespace)");
		} else {
			g_string_append(text, name && g_str_has_prefix(name, "operator()")
			                              ? "{lambda}"
			                              : "{unnamed type}");
		}
		g_string_append(text, "::");
		/* Each enclosing function may have enclosing functions of its own. */
		depth += tag == DW_TAG_subprogram;
		inside = depth < MAX_ENCLOSING_FUNCTIONS;
	}
	g_string_append(text, name ? name : "{unnamed}");
}

static bool is_cplusplus(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	/* dwz's partial units state no language. In C there are no scopes to find, so no harm is done. */
	return language == -1 || language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

void die_names_out_of_line(struct die_names *names, Dwarf_Die *die, uint64_t address)
{
	void *origin = follow(*die, DW_AT_abstract_origin).addr, *key = (void *)(uintptr_t)address, *other;

	if (linkage_of(die))
		return;
	other = g_hash_table_lookup(names->owners, key);
	if (other && other != origin)
		g_hash_table_remove(names->copies, other);
	else if (origin != die->addr)
		g_hash_table_insert(names->copies, origin, key);
	g_hash_table_insert(names->owners, key, origin);
}

/* A function's inlined copies have to be spelled as its symbol is, or they would be another function. The
 * symbol may be that of a function which was folded with it, or of an outlined region such as _omp_fn. */
static const char *symbol_of_copy(struct die_names *names, Dwarf_Die *die, const char *name)
{
	uint64_t address = (uintptr_t)g_hash_table_lookup(names->copies, die->addr);
	g_autofree char *plain = NULL, *demangled = NULL, *stem = NULL;
	g_autoptr(GArray) aliases = NULL;
	struct symtab_match match;

	if (!address || !symtab_find(names->table, address, &match) || !name_is_mangled(match.name))
		return NULL;
	aliases = symtab_aliases(names->table, &match);
	plain = name_undecorated(match.name, false);
	demangled = name_demangled(plain);
	stem = g_strndup(name, strcspn(name, "<"));
	return aliases->len == 1 && !strchr(plain, '.') && strstr(demangled, stem) ? match.name : NULL;
}

static void name_function(struct die_names *names, Dwarf_Die *die, struct symbols_frame *frame)
{
	const char *linkage = linkage_of(die), *name = die_string(die, DW_AT_name);

	if (name && !linkage)
		linkage = symbol_of_copy(names, die, name);
	if (name_is_mangled(linkage) || (linkage && !name)) {
		frame->linkage = store_take(names->store, name_undecorated(linkage, false));
		frame->function = store_take(names->store, name_demangled(frame->linkage));
	} else if (name) {
		const char *alias = symtab_public_name(names->table, name);
		GString *text = g_string_new(NULL);

		if (alias != name && strcmp(alias, name) != 0) {
			g_autofree char *plain = name_undecorated(alias, false);

			g_string_assign(text, plain);
		} else if (is_cplusplus(die)) {
			append_qualified(names, text, die, 0);
		} else {
			g_string_assign(text, name);
		}
		frame->function = frame->linkage = store_take(names->store, g_string_free(text, FALSE));
	}
}

/* A lambda's call operator has no place of its own, and is known by that of its closure. */
static void sign_local_function(struct die_names *names, Dwarf_Die *function, struct symbols_frame *frame)
{
	Dwarf_Die target = follow(*function, DW_AT_specification), scope, parent, outer;
	bool inside = dwarf_diecu(&target, &scope, NULL, NULL);

	parent = outer = scope;
	for (int i = 0;
	     inside && i < MAX_SCOPES && step_towards(names, &scope, &target) && scope.addr != target.addr;
	     i++) {
		if (dwarf_tag(&parent) != DW_TAG_lexical_block)
			outer = parent;
		parent = scope;
	}
	if (!inside || dwarf_hasattr(&parent, DW_AT_name) || dwarf_tag(&parent) == DW_TAG_namespace ||
	    parent.addr == outer.addr || !g_str_has_prefix(die_string(function, DW_AT_name), "operator()")) {
		frame->signature = store_take(names->store, signature_of_parameters(&target));
		return;
	}
	frame->signature = store_take(names->store, signature_of_closure(&parent, &outer));
	if (!frame->decl_line) {
		frame->decl_file = die_names_file(names, &parent, DW_AT_decl_file);
		frame->decl_line = die_number(&parent, DW_AT_decl_line);
	}
}

static void sign_function(struct die_names *names, Dwarf_Die *die, struct symbols_frame *frame)
{
	const char *linkage = linkage_of(die), *name = die_string(die, DW_AT_name);

	if (name && linkage && name_rust_hash(linkage))
		frame->signature = store_take(names->store, signature_of_rust(name));
	else if (name && !linkage && is_cplusplus(die) && !dwarf_hasattr_integrate(die, DW_AT_prototyped) &&
	         !dwarf_hasattr_integrate(die, DW_AT_external))
		sign_local_function(names, die, frame);
}

void die_names_function(struct die_names *names, Dwarf_Die *die, struct symbols_frame *frame)
{
	Dwarf_Die origin = follow(*die, DW_AT_abstract_origin);
	struct symbols_frame *known = g_hash_table_lookup(names->functions, origin.addr);

	if (!known) {
		known = g_new0(struct symbols_frame, 1);
		name_function(names, &origin, known);
		known->decl_file = die_names_file(names, &origin, DW_AT_decl_file);
		known->decl_line = die_number(&origin, DW_AT_decl_line);
		sign_function(names, &origin, known);
		g_hash_table_insert(names->functions, origin.addr, known);
	}
	frame->function = known->function;
	frame->linkage = known->linkage;
	frame->signature = known->signature;
	frame->decl_file = known->decl_file;
	frame->decl_line = known->decl_line;
}

void die_names_set_place(struct die_names *names, Dwarf_Die *die, const char *file, uint32_t line)
{
	struct symbols_frame *known =
		g_hash_table_lookup(names->functions, follow(*die, DW_AT_abstract_origin).addr);

	known->decl_file = file;
	known->decl_line = line;
}
