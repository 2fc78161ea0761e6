/* Finds the functions that DWARF places at an address. Three tables of ranges are each built once, when
 * first needed: a file's units, a unit's functions, and a function's inlined calls. .debug_aranges is
 * not used, since clang leaves it out. */
#include "symbols/debug_info.h"

#include "symbols/die_names.h"
#include "symbols/ranges.h"
#include <dwarf.h>
#include <string.h>
#include <unistd.h>

/* Of nested entries. It bounds the recursion on a damaged file. */
#define MAX_NESTING 1024
#define NO_SCOPE UINT32_MAX

struct unit {
	Dwarf_Die die;
	GArray *functions; /* ranges of scopes */
};

/* A function, or a call inlined into one. */
struct scope {
	Dwarf_Die die;
	uint32_t parent;
	GArray *calls; /* of a function: ranges of scopes, ranked by depth */
};

struct debug_info {
	Dwarf *dwarf, *shared;
	struct die_names *names;
	GArray *code; /* ranges of the executable sections */
	GArray *units, *unit_ranges;
	GArray *scopes;
};

static struct scope *scope_at(struct debug_info *info, uint32_t index)
{
	return &g_array_index(info->scopes, struct scope, index);
}

/* Code that the linker discarded keeps its entries, at or near address 0. */
static bool add_ranges(struct debug_info *info, GArray *ranges, Dwarf_Die *die, uint32_t rank, uint32_t value)
{
	Dwarf_Addr base, start, end;
	size_t before = ranges->len;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start < end && ranges_find(info->code, start))
			ranges_add(ranges, start, end, rank, value);
	return ranges->len > before;
}

static uint32_t add_scope(struct debug_info *info, GArray *ranges, Dwarf_Die *die, uint32_t rank,
                          uint32_t parent)
{
	struct scope scope = {.die = *die, .parent = parent};

	if (!add_ranges(info, ranges, die, rank, info->scopes->len))
		return NO_SCOPE;
	g_array_append_val(info->scopes, scope);
	return info->scopes->len - 1;
}

static void index_functions(struct debug_info *info, GArray *ranges, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			if (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))
				add_scope(info, ranges, &die, 0, NO_SCOPE);
			index_functions(info, ranges, &die, depth + 1);
			break;
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
		case DW_TAG_enumeration_type:
		case DW_TAG_lexical_block:
			index_functions(info, ranges, &die, depth + 1);
			break;
		default:
			break;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void index_calls(struct debug_info *info, GArray *ranges, Dwarf_Die *parent, uint32_t caller,
                        unsigned depth)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine) {
			uint32_t call = add_scope(info, ranges, &die, depth, caller);

			index_calls(info, ranges, &die, call == NO_SCOPE ? caller : call, depth + 1);
		} else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		           tag == DW_TAG_catch_block) {
			index_calls(info, ranges, &die, caller, depth + 1);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* With -gsplit-dwarf a unit's entries are in a .dwo file, which libdw would open whatever it is. */
static Dwarf_Die entries_of(struct unit *unit)
{
	const char *name = die_string(&unit->die, DW_AT_dwo_name),
		   *folder = die_string(&unit->die, DW_AT_comp_dir);
	g_autofree char *path = NULL;
	Dwarf_Die split = {0};
	struct stat status;
	int fd;

	if (!name)
		name = die_string(&unit->die, DW_AT_GNU_dwo_name);
	if (!name)
		return unit->die;
	path = name[0] == '/' || !folder ? g_strdup(name) : g_build_filename(folder, name, NULL);
	fd = regular_file_open(path, &status);
	if (fd < 0)
		return unit->die;
	close(fd);
	dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	return split.addr ? split : unit->die;
}

static void index_units(struct debug_info *info)
{
	struct unit unit = {0};
	uint8_t type;

	/* Several units may claim an inline function's one copy. The linker kept the first's. */
	for (Dwarf_CU *cu = NULL; dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &unit.die, NULL) == 0;)
		if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
		    add_ranges(info, info->unit_ranges, &unit.die, UINT32_MAX - info->units->len,
		               info->units->len))
			g_array_append_val(info->units, unit);
	ranges_sort(info->unit_ranges);
}

static Dwarf *begin(struct elf_file *file)
{
	/* libdw inflates every section it knows, and would open the shared file by itself, unchecked. */
	static const char *const unused[] = {".debug_loc",     ".debug_loclists",  ".debug_macro",
	                                     ".debug_macinfo", ".debug_frame",     ".debug_pubnames",
	                                     ".debug_aranges", ".gnu_debugaltlink"};

	for (size_t i = 0; i < G_N_ELEMENTS(unused); i++)
		elf_file_hide(file, unused[i]);
	elf_file_inflate(file);
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

struct debug_info *debug_info_open(struct store *store, struct elf_file *file, struct elf_file *shared,
                                   struct symtab *table)
{
	Dwarf *dwarf = begin(file);
	struct debug_info *info;
	GElf_Shdr header;

	if (!dwarf) {
		store_warn(
			store,
			"the debug data in %s cannot be read (%s), so it gives no source lines or inlined frames",
			file->path ? file->path : "[vdso]", dwarf_errmsg(-1));
		return NULL;
	}
	info = g_new0(struct debug_info, 1);
	info->dwarf = dwarf;
	info->shared = shared ? begin(shared) : NULL;
	if (info->shared)
		dwarf_setalt(dwarf, info->shared);
	info->names = die_names_new(store, table);
	info->code = ranges_new();
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			ranges_add(info->code, header.sh_addr, header.sh_addr + header.sh_size, 0, 0);
	ranges_sort(info->code);
	info->units = g_array_new(FALSE, FALSE, sizeof(struct unit));
	info->unit_ranges = ranges_new();
	info->scopes = g_array_new(FALSE, FALSE, sizeof(struct scope));
	index_units(info);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	for (size_t i = 0; i < info->units->len; i++)
		g_clear_pointer(&g_array_index(info->units, struct unit, i).functions, g_array_unref);
	for (size_t i = 0; i < info->scopes->len; i++)
		g_clear_pointer(&scope_at(info, i)->calls, g_array_unref);
	g_array_unref(info->code);
	g_array_unref(info->units);
	g_array_unref(info->unit_ranges);
	g_array_unref(info->scopes);
	die_names_free(info->names);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	g_free(info);
}

static const struct range *function_at(struct debug_info *info, struct unit *unit, uint64_t address)
{
	if (!unit->functions) {
		Dwarf_Die root = entries_of(unit);

		unit->functions = ranges_new();
		index_functions(info, unit->functions, &root, 0);
		ranges_sort(unit->functions);
	}
	return ranges_find(unit->functions, address);
}

static uint32_t innermost_scope(struct debug_info *info, uint32_t function, uint64_t address)
{
	GArray *calls = scope_at(info, function)->calls;
	const struct range *call;

	if (!calls) {
		Dwarf_Die die = scope_at(info, function)->die;

		calls = ranges_new();
		index_calls(info, calls, &die, function, 0);
		ranges_sort(calls);
		scope_at(info, function)->calls = calls;
	}
	call = ranges_find(calls, address);
	return call ? call->value : function;
}

size_t debug_info_find(struct debug_info *info, uint64_t address, struct symbols_frame *frames,
                       uint64_t *start, uint64_t *end)
{
	const struct range *found = ranges_find(info->unit_ranges, address);
	struct unit *unit = found ? &g_array_index(info->units, struct unit, found->value) : NULL;
	struct symbols_frame frame = {0};
	Dwarf_Line *row;
	size_t count = 0;
	int line;

	if (!unit)
		return 0;
	row = dwarf_getsrc_die(&unit->die, address);
	if (row && dwarf_lineno(row, &line) == 0) {
		frame.file = die_names_path(info->names, &unit->die, dwarf_linesrc(row, NULL, NULL));
		frame.line = MAX(line, 0);
	}
	found = function_at(info, unit, address);
	if (!found) {
		frames[0] = frame;
		return frame.file != NULL;
	}
	*start = found->start;
	*end = found->end;
	for (uint32_t at = innermost_scope(info, found->value, address); at != NO_SCOPE;
	     at = scope_at(info, at)->parent) {
		struct scope *scope = scope_at(info, at);

		die_names_function(info->names, &scope->die, &frame);
		if (count == LOCATION_MAX_FRAMES)
			memmove(frames, frames + 1, --count * sizeof(frames[0]));
		if (frame.function || scope->parent == NO_SCOPE)
			frames[count++] = frame;
		frame.file = die_names_file(info->names, &scope->die, DW_AT_call_file);
		frame.line = die_number(&scope->die, DW_AT_call_line);
	}
	return count;
}
