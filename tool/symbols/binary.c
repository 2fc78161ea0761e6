/* One build of a program or library. Its symbol table names the real function, so that the name is
 * the same with and without debug data; DWARF adds the lines and the inlined frames. */
#include "symbols/binary.h"

#include "symbols/bounds.h"
#include "symbols/data_symbols.h"
#include "symbols/debug_info.h"
#include "symbols/go_names.h"
#include "symbols/linkage.h"
#include "symbols/plt.h"
#include "symbols/ranges.h"
#include "symbols/sectionless.h"
#include "symbols/twins.h"
#include <inttypes.h>
#include <string.h>

/* Each costs a location at every sampled address. Further ones keep the shared name. */
#define MAX_TWINS_TOLD_APART 32

struct binary {
	struct locator *locator;
	struct build_identity identity;
	bool names_only;
	GHashTable *tried; /* path -> the folder that it was last tried with */
	const char *path;
	struct absence absence;
	unsigned generation;

	struct elf_file *file, *debug, *embedded, *shared;
	bool go, from_memory;
	enum folding folding;

	/* Each is made when first needed. */
	struct symtab *table;
	GHashTable *named; /* a name in `table` -> struct symbols_frame */
	GArray *bounds;
	struct data_symbols *variables;
	struct debug_info *dwarf;
	struct go_names *go_names;
	GHashTable *twins; /* a function's start -> GArray of struct symbols_frame, if there are several */
	bool dwarf_tried, go_names_tried;
};

static void free_twins(void *twins)
{
	if (twins)
		g_array_unref(twins);
}

struct binary *binary_new(struct locator *locator, const struct build_identity *identity, bool names_only)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->locator = locator;
	binary->identity = *identity;
	binary->identity.build_id = g_strdup(identity->build_id);
	binary->names_only = names_only;
	binary->tried = g_hash_table_new(NULL, NULL);
	binary->named = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	binary->twins = g_hash_table_new_full(NULL, NULL, NULL, free_twins);
	return binary;
}

static void drop_tables(struct binary *binary)
{
	g_clear_pointer(&binary->dwarf, debug_info_close);
	g_clear_pointer(&binary->table, symtab_free);
	g_clear_pointer(&binary->bounds, g_array_unref);
	g_clear_pointer(&binary->variables, data_symbols_free);
	g_hash_table_remove_all(binary->named);
	g_hash_table_remove_all(binary->twins);
	g_clear_pointer(&binary->go_names, g_free);
	binary->dwarf_tried = binary->go_names_tried = false;
}

void binary_free(struct binary *binary)
{
	drop_tables(binary);
	elf_file_close(binary->file);
	elf_file_close(binary->debug);
	elf_file_close(binary->embedded);
	elf_file_close(binary->shared);
	g_hash_table_unref(binary->tried);
	g_hash_table_unref(binary->named);
	g_hash_table_unref(binary->twins);
	g_free(binary->identity.build_id);
	g_free(binary);
}

unsigned binary_open(struct binary *binary, const char *path, const struct whereabouts *where)
{
	const char *folder = where->folder;
	GElf_Ehdr file_header;
	GElf_Shdr header;
	void *tried_with;

	if (binary->file || (g_hash_table_lookup_extended(binary->tried, path, NULL, &tried_with) &&
	                     (tried_with == folder || !folder)))
		return binary->generation;
	g_hash_table_insert(binary->tried, (void *)path, (void *)folder);
	binary->path = path;
	binary->file = locate_module(binary->locator, &binary->identity, path, where, &binary->absence);
	binary->from_memory = binary->file && binary->absence.reason &&
	                      gelf_getehdr(binary->file->elf, &file_header) && !file_header.e_shoff;
	binary->file = sectionless_complete(binary->file);
	if (!binary->file && binary->debug)
		return binary->generation;
	if (!binary->debug && !has_dwarf(binary->file))
		binary->debug = locate_debug(binary->locator, binary->identity.build_id, binary->file, path);
	if (!binary->file && !binary->debug)
		return binary->generation;
	if (!binary->debug)
		binary->embedded = elf_file_open_embedded(binary->file);
	binary->go =
		elf_file_section(binary->file ? binary->file : binary->debug, ".note.go.buildid", &header) ||
		(binary->file && elf_file_section(binary->file, ".gopclntab", &header)) ||
		(binary->file && elf_file_section(binary->file, ".go.buildinfo", &header));
	binary->folding = MAX(twins_folding(binary->file), twins_folding(binary->debug));
	drop_tables(binary);
	return ++binary->generation;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
}

bool binary_is_from_memory(const struct binary *binary)
{
	return binary->from_memory;
}

const struct absence *binary_absence(const struct binary *binary)
{
	return &binary->absence;
}

const char *binary_address_name(struct store *store, const char *label, uint64_t address)
{
	return store_take(store, g_strdup_printf("%s+0x%" PRIx64, label, address));
}

static struct debug_info *dwarf_of(struct binary *binary)
{
	struct elf_file *file = has_dwarf(binary->debug) ? binary->debug : binary->file;

	if (binary->dwarf_tried)
		return binary->dwarf;
	binary->dwarf_tried = true;
	if (binary->names_only || !has_dwarf(file))
		return NULL;
	if (!binary->shared && !locate_shared(binary->locator, file, &binary->shared))
		return NULL;
	return binary->dwarf =
	               debug_info_open(binary->locator, file, binary->shared, binary->table, binary->path);
}

static const struct go_names *go_names_of(struct binary *binary)
{
	if (binary->go && binary->file && !binary->go_names_tried)
		binary->go_names = go_names_open(binary->locator->store, binary->file);
	binary->go_names_tried = true;
	return binary->go_names;
}

static const struct range *bounds_at(struct binary *binary, uint64_t address)
{
	if (!binary->bounds)
		binary->bounds = binary->file ? bounds_read(binary->file) : ranges_new();
	return ranges_find(binary->bounds, address);
}

/* A symbol with no size names an address only where something else shows that it reaches so far. */
static bool find_unsized(struct binary *binary, uint64_t address, struct symtab_match *match)
{
	const struct range *bounds = bounds_at(binary, address);
	/* A signal trampoline's unwind data starts just before its symbol, where return addresses point. */
	uint64_t probe = bounds && bounds->value ? bounds->end - 1 : address;

	if (!symtab_find_unsized(binary->table, probe, match))
		return false;
	if (!bounds)
		return binary->file && symtab_is_whole(binary->table) && !bounds_at(binary, match->start);
	if (match->start < bounds->start)
		return false;
	match->start = MIN(match->start, address);
	match->end = MIN(match->end, bounds->end);
	return true;
}

static const struct symbols_frame *name_of(struct binary *binary, const char *symbol)
{
	struct store *store = binary->locator->store;
	struct symbols_frame *frame = g_hash_table_lookup(binary->named, symbol);

	if (!frame) {
		g_autofree char *plain = name_undecorated(symbol, binary->go);
		/* A clone has no aliases of its own: __libc_malloc.part.0 goes by those of __libc_malloc. */
		bool is_clone = !binary->go && strchr(symbol, '.');

		frame = g_new0(struct symbols_frame, 1);
		frame->linkage =
			is_clone ? store_take(store, name_undecorated(
							     symtab_public_name(binary->table, plain), false))
				 : store_string(store, plain);
		frame->function = store_take(store, name_demangled(frame->linkage));
		g_hash_table_insert(binary->named, (void *)symbol, frame);
	}
	return frame;
}

static const struct symbols_location *stub_location(struct binary *binary, const struct symtab_match *stub)
{
	struct store *store = binary->locator->store;
	const struct symbols_frame *target = name_of(binary, stub->name);
	const char *name = store_take(store, g_strconcat(target->function, "@plt", NULL));
	struct symbols_location *location = store_named(store, SYMBOLS_NAME, name, stub->start, stub->end);

	location->frames[0].linkage = store_take(store, g_strconcat(target->linkage, "@plt", NULL));
	return location;
}

static GArray *find_twins(struct binary *binary, const struct symtab_match *match)
{
	g_autoptr(GPtrArray) symbols = twins_find(binary->table, match, binary->folding != FOLDING_NONE);
	g_autoptr(GArray) twins = NULL;

	if (binary->folding == FOLDING_DROPS_LOCALS && dwarf_of(binary))
		twins = debug_info_functions(binary->dwarf, match->start, match->end, MAX_TWINS_TOLD_APART);
	if (twins && twins->len > (symbols ? symbols->len : 1))
		return g_steal_pointer(&twins);
	if (!symbols)
		return NULL;
	g_clear_pointer(&twins, g_array_unref);
	twins = g_array_new(FALSE, FALSE, sizeof(struct symbols_frame));
	for (guint i = 0; i < symbols->len; i++)
		g_array_append_vals(twins, name_of(binary, symbols->pdata[i]), 1);
	return g_steal_pointer(&twins);
}

static const GArray *twins_of(struct binary *binary, const struct symtab_match *match)
{
	void *key = (void *)(uintptr_t)match->start;
	GArray *twins;

	if (g_hash_table_lookup_extended(binary->twins, key, NULL, (void **)&twins))
		return twins;
	twins = binary->go ? NULL : find_twins(binary, match);
	g_hash_table_insert(binary->twins, key, twins);
	return twins;
}

static struct symbols_location *location_of(struct store *store, const struct symtab_match *match,
                                            const struct symbols_frame *frames, size_t count, bool source)
{
	struct symbols_location *location =
		store_location(store, source ? SYMBOLS_SOURCE : SYMBOLS_NAME, count);

	location->start = match->start;
	location->end = match->end;
	memcpy(location->frames, frames, count * sizeof(frames[0]));
	return location;
}

/* The lines and inlined frames are those of the one function whose copy was kept, and no other gets them. */
static const struct symbols_location *folded_location(struct store *store, const struct symtab_match *match,
                                                      const GArray *twins, struct symbols_frame *frames,
                                                      size_t count)
{
	const char *name = twins_name(store, (const struct symbols_frame *)twins->data, twins->len);
	struct symbols_location *first = store_named(store, count ? SYMBOLS_SOURCE : SYMBOLS_NAME, name,
	                                             match->start, match->end),
				*last = first;
	const struct symbols_frame *real = &frames[count ? count - 1 : 0];

	for (guint i = 0; i < MIN(twins->len, MAX_TWINS_TOLD_APART); i++) {
		const struct symbols_frame *twin = &g_array_index(twins, struct symbols_frame, i);
		struct symbols_location *own = count && real->linkage == twin->linkage
		                                       ? location_of(store, match, frames, count, true)
		                                       : location_of(store, match, twin, 1, count);

		last->others = own;
		last = own;
	}
	return first;
}

static void name_by_symbol(struct binary *binary, const struct symtab_match *match,
                           struct symbols_frame *frame)
{
	const struct symbols_frame *name = name_of(binary, match->name);
	const char *file =
		frame->decl_file || binary->go ? NULL : symtab_file_of_namesake(binary->table, match);

	frame->function = name->function;
	frame->linkage = name->linkage;
	if (file && !name_rust_hash(name->linkage))
		frame->signature = store_take(binary->locator->store, g_strconcat("~", file, NULL));
}

static void need_table(struct binary *binary)
{
	if (!binary->table)
		binary->table =
			symtab_new((struct elf_file *[]){binary->file, binary->debug, binary->embedded}, 3,
		                   binary->folding != FOLDING_NONE);
}

const struct symbols_location *binary_lookup(struct binary *binary, const char *label, uint64_t address)
{
	struct store *store = binary->locator->store;
	struct symbols_frame frames[LOCATION_MAX_FRAMES], *real;
	struct symtab_match match = {0}, found = {0};
	const struct range *bounds;
	const GArray *twins;
	size_t count = 0;
	bool named, source;

	need_table(binary);
	named = symtab_find(binary->table, address, &match);
	if (!named && binary->file && plt_find(binary->file, binary->table, address, &match))
		return stub_location(binary, &match);
	frames[0] = (struct symbols_frame){0};
	if (dwarf_of(binary))
		count = debug_info_find(binary->dwarf, address, frames, &found.start, &found.end);
	source = !count || debug_info_is_whole(binary->dwarf, address);
	if (!count && !(named && binary->names_only) && go_names_of(binary))
		count = go_names_find(binary->go_names, address, !binary->names_only, frames, &found.start,
		                      &found.end);
	source = source && count && !binary->names_only;
	real = &frames[count ? count - 1 : 0];
	if (named && (twins = twins_of(binary, &match)))
		return folded_location(store, &match, twins, frames, source ? count : 0);
	if (named || (!real->function && find_unsized(binary, address, &match))) {
		name_by_symbol(binary, &match, real);
		found = match;
	}
	if (real->function)
		return location_of(store, &found, frames, MAX(count, 1), source);
	bounds = bounds_at(binary, address);
	if (!bounds)
		return NULL;
	return store_named(store, SYMBOLS_BOUNDS, binary_address_name(store, label, bounds->start),
	                   bounds->start, bounds->end);
}

const char *binary_callee(struct binary *binary, uint64_t address)
{
	struct symbols_frame callee = {0};

	need_table(binary);
	return dwarf_of(binary) && debug_info_callee(binary->dwarf, address, &callee) ? callee.linkage : NULL;
}

const char *binary_variable(struct binary *binary, uint64_t address)
{
	if (!binary->variables)
		binary->variables = data_symbols_new(
			(struct elf_file *[]){binary->file, binary->debug, binary->embedded}, 3);
	return store_take(binary->locator->store, data_symbols_describe(binary->variables, address));
}
