/* One build of a program or library. Its symbol table names the real function, so that the name is
 * the same with and without debug data; DWARF adds the lines and the inlined frames. */
#include "symbols/binary.h"

#include "symbols/bounds.h"
#include "symbols/debug_info.h"
#include "symbols/names.h"
#include "symbols/plt.h"
#include "symbols/ranges.h"
#include <inttypes.h>
#include <string.h>

struct binary {
	struct locator *locator;
	struct identity identity;
	bool names_only;
	GHashTable *tried; /* paths */
	struct absence absence;
	unsigned generation;

	struct elf_file *file, *debug, *embedded, *shared;
	bool go;

	/* Each is made when first needed. */
	struct symtab *table;
	GHashTable *named; /* a name in `table` -> struct symbols_frame */
	GArray *bounds;
	struct debug_info *dwarf;
	bool dwarf_tried;
};

struct binary *binary_new(struct locator *locator, const struct identity *identity, bool names_only)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->locator = locator;
	binary->identity = *identity;
	binary->identity.build_id = g_strdup(identity->build_id);
	binary->names_only = names_only;
	binary->tried = g_hash_table_new(NULL, NULL);
	binary->named = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return binary;
}

static void drop_tables(struct binary *binary)
{
	g_clear_pointer(&binary->dwarf, debug_info_close);
	g_clear_pointer(&binary->table, symtab_free);
	g_clear_pointer(&binary->bounds, g_array_unref);
	g_hash_table_remove_all(binary->named);
	binary->dwarf_tried = false;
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
	g_free(binary->identity.build_id);
	g_free(binary);
}

unsigned binary_open(struct binary *binary, const char *path)
{
	GElf_Shdr header;

	if (binary->file || !g_hash_table_add(binary->tried, (void *)path))
		return binary->generation;
	binary->file = locate_module(binary->locator, &binary->identity, path, &binary->absence);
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
		(binary->file && elf_file_section(binary->file, ".gopclntab", &header));
	drop_tables(binary);
	return ++binary->generation;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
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

	binary->dwarf_tried = true;
	if (binary->names_only || !has_dwarf(file))
		return NULL;
	if (!binary->shared && !locate_shared(binary->locator, file, &binary->shared))
		return NULL;
	return debug_info_open(binary->locator->store, file, binary->shared, binary->table);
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

const struct symbols_location *binary_lookup(struct binary *binary, const char *label, uint64_t address)
{
	struct store *store = binary->locator->store;
	struct symbols_frame frames[LOCATION_MAX_FRAMES], *real;
	struct symbols_location *location;
	struct symtab_match match = {0};
	const struct range *bounds;
	uint64_t start = 0, end = 0;
	size_t count;
	bool named;

	if (!binary->table)
		binary->table =
			symtab_new((struct elf_file *[]){binary->file, binary->debug, binary->embedded}, 3);
	named = symtab_find(binary->table, address, &match);
	if (!named && binary->file && plt_find(binary->file, binary->table, address, &match))
		return stub_location(binary, &match);
	if (!binary->dwarf_tried)
		binary->dwarf = dwarf_of(binary);
	frames[0] = (struct symbols_frame){0};
	count = binary->dwarf ? debug_info_find(binary->dwarf, address, frames, &start, &end) : 0;
	real = &frames[count ? count - 1 : 0];
	if (named || (!real->function && find_unsized(binary, address, &match))) {
		const struct symbols_frame *name = name_of(binary, match.name);

		real->function = name->function;
		real->linkage = name->linkage;
		start = match.start;
		end = match.end;
	}
	if (!real->function) {
		bounds = bounds_at(binary, address);
		if (!bounds)
			return NULL;
		return store_named(store, SYMBOLS_BOUNDS, binary_address_name(store, label, bounds->start),
		                   bounds->start, bounds->end);
	}
	location = store_location(store, count ? SYMBOLS_SOURCE : SYMBOLS_NAME, MAX(count, 1));
	location->start = start;
	location->end = end;
	memcpy(location->frames, frames, location->count * sizeof(frames[0]));
	return location;
}
