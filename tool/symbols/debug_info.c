/* Finds the functions that DWARF places at an address. Three tables of ranges are each built once, when
 * first needed: a file's units, a unit's functions, and a function's inlined calls. .debug_aranges is
 * not used, since clang leaves it out. */
#include "symbols/debug_info.h"

#include "symbols/die_names.h"
#include "symbols/linkage.h"
#include "symbols/ranges.h"
#include "symbols/split_units.h"
#include <dwarf.h>
#include <string.h>

/* Of nested entries. It bounds the recursion on a damaged file. */
#define MAX_NESTING 1024
#define NO_SCOPE UINT32_MAX
/* Every unit that uses an inline function claims its one copy, and there may be thousands. */
#define MAX_UNITS_ASKED 8

struct dwarf_unit {
	Dwarf_Die die;
	GArray *functions; /* ranges of scopes */
	bool lines_only;   /* its split part is missing */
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
	struct split_units *split;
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

static void add_function(struct debug_info *info, GArray *ranges, Dwarf_Die *die)
{
	size_t first = ranges->len;

	if (add_scope(info, ranges, die, 0, NO_SCOPE) != NO_SCOPE)
		die_names_out_of_line(info->names, die, ranges_at(ranges, first)->start);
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
				add_function(info, ranges, &die);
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

static void index_units(struct debug_info *info)
{
	struct dwarf_unit unit = {0};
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

struct debug_info *debug_info_open(struct locator *locator, struct elf_file *file, struct elf_file *shared,
                                   struct symtab *table, const char *module_path)
{
	struct store *store = locator->store;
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
	info->split = split_units_new(locator, file, module_path);
	info->code = ranges_new();
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			ranges_add(info->code, header.sh_addr, header.sh_addr + header.sh_size, 0, 0);
	ranges_sort(info->code);
	info->units = g_array_new(FALSE, FALSE, sizeof(struct dwarf_unit));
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
		g_clear_pointer(&g_array_index(info->units, struct dwarf_unit, i).functions, g_array_unref);
	for (size_t i = 0; i < info->scopes->len; i++)
		g_clear_pointer(&scope_at(info, i)->calls, g_array_unref);
	g_array_unref(info->code);
	g_array_unref(info->units);
	g_array_unref(info->unit_ranges);
	g_array_unref(info->scopes);
	die_names_free(info->names);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	split_units_free(info->split);
	g_free(info);
}

static const struct range *function_at(struct debug_info *info, struct dwarf_unit *unit, uint64_t address)
{
	if (!unit->functions) {
		Dwarf_Die root = split_units_entries(info->split, &unit->die);

		unit->lines_only = root.addr == unit->die.addr && split_units_is_skeleton(&unit->die);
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

static struct dwarf_unit *unit_at(struct debug_info *info, uint64_t address)
{
	const struct range *found = ranges_find(info->unit_ranges, address);

	return found ? &g_array_index(info->units, struct dwarf_unit, found->value) : NULL;
}

static struct symbols_frame line_at(struct debug_info *info, struct dwarf_unit *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int line;

	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct symbols_frame){0};
	return (struct symbols_frame){
		.file = die_names_path(info->names, &unit->die, dwarf_linesrc(row, NULL, NULL)),
		.line = MAX(line, 0)};
}

/* With -g1 or -gline-tables-only, every inlined lambda is a bare operator() with no place. It gets that of
 * its first instruction. */
static void place_call_operator(struct debug_info *info, struct dwarf_unit *unit, uint32_t function,
                                uint32_t call, struct symbols_frame *frame)
{
	Dwarf_Die *die = &scope_at(info, call)->die;
	struct symbols_frame place;
	Dwarf_Addr base, start, end;

	if (dwarf_ranges(die, 0, &base, &start, &end) <= 0)
		return;
	place = line_at(info, unit, start);
	for (uint32_t at = innermost_scope(info, function, start); at != call;
	     at = scope_at(info, at)->parent) {
		if (at == NO_SCOPE)
			return;
		place.file = die_names_file(info->names, &scope_at(info, at)->die, DW_AT_call_file);
		place.line = die_number(&scope_at(info, at)->die, DW_AT_call_line);
	}
	if (!place.line) /* as compilers mark code that has no one line */
		place = *frame;
	die_names_set_place(info->names, die, place.file, place.line);
	die_names_function(info->names, die, frame);
}

size_t debug_info_find(struct debug_info *info, uint64_t address, struct symbols_frame *frames,
                       uint64_t *start, uint64_t *end)
{
	struct dwarf_unit *unit = unit_at(info, address);
	struct symbols_frame frame;
	const struct range *found;
	size_t count = 0;

	if (!unit)
		return 0;
	frame = line_at(info, unit, address);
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
		if (!frame.decl_line && scope->parent != NO_SCOPE && frame.function &&
		    g_str_has_prefix(frame.function, "operator()"))
			place_call_operator(info, unit, found->value, at, &frame);
		if (count == LOCATION_MAX_FRAMES)
			memmove(frames, frames + 1, --count * sizeof(frames[0]));
		if (frame.function || scope->parent == NO_SCOPE)
			frames[count++] = frame;
		frame.file = die_names_file(info->names, &scope->die, DW_AT_call_file);
		frame.line = die_number(&scope->die, DW_AT_call_line);
	}
	return count;
}

bool debug_info_is_whole(struct debug_info *info, uint64_t address)
{
	const struct dwarf_unit *unit = unit_at(info, address);

	return unit && !unit->lines_only;
}

static bool is_same_function(const struct symbols_frame *a, const struct symbols_frame *b)
{
	if (a->function != b->function)
		return false;
	if (!name_is_global_cplusplus(a->linkage))
		return a->linkage == b->linkage && a->signature == b->signature &&
		       a->decl_line == b->decl_line;
	/* Compilers differ on which of a constructor's symbols they give. */
	g_autofree char *ours = name_parameters(a->linkage), *theirs = name_parameters(b->linkage);

	return g_strcmp0(ours, theirs) == 0;
}

static void add_once(GArray *frames, struct symbols_frame frame)
{
	for (guint i = 0; i < frames->len; i++)
		if (is_same_function(&g_array_index(frames, struct symbols_frame, i), &frame))
			return;
	g_array_append_val(frames, frame);
}

GArray *debug_info_functions(struct debug_info *info, uint64_t start, uint64_t end, size_t most)
{
	g_autoptr(GPtrArray) units = ranges_find_all(info->unit_ranges, start);
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct symbols_frame));
	uint32_t last = UINT32_MAX;

	for (guint i = 0, asked = 0; i < units->len && asked < MAX_UNITS_ASKED; i++) {
		uint32_t index = ((const struct range *)units->pdata[i])->value;
		struct dwarf_unit *unit = &g_array_index(info->units, struct dwarf_unit, index);
		g_autoptr(GPtrArray) found = NULL;

		if (index == last)
			continue;
		last = index;
		asked++;
		found = function_at(info, unit, start) ? ranges_find_all(unit->functions, start) : NULL;
		for (guint j = 0; found && j < found->len && frames->len < most; j++) {
			const struct range *range = found->pdata[j];
			struct symbols_frame frame = {0};

			die_names_function(info->names, &scope_at(info, range->value)->die, &frame);
			if (range->start == start && range->end == end && frame.function)
				add_once(frames, frame);
		}
	}
	return frames;
}

static bool find_call(Dwarf_Die *parent, uint64_t return_address, Dwarf_Die *callee, unsigned depth)
{
	Dwarf_Attribute value;
	Dwarf_Addr address;
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die) != 0)
		return false;
	do {
		bool standard = dwarf_tag(&die) == DW_TAG_call_site;

		if (!standard && dwarf_tag(&die) != DW_TAG_GNU_call_site) {
			if (find_call(&die, return_address, callee, depth + 1))
				return true;
		} else if (dwarf_formaddr(
				   dwarf_attr(&die, standard ? DW_AT_call_return_pc : DW_AT_low_pc, &value),
				   &address) == 0 &&
		           address == return_address) {
			return dwarf_formref_die(
				dwarf_attr(&die, standard ? DW_AT_call_origin : DW_AT_abstract_origin,
			                   &value),
				callee);
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

bool debug_info_callee(struct debug_info *info, uint64_t address, struct symbols_frame *callee)
{
	struct dwarf_unit *unit = unit_at(info, address);
	const struct range *found = unit ? function_at(info, unit, address) : NULL;
	Dwarf_Die die;

	if (!found || !find_call(&scope_at(info, found->value)->die, address + 1, &die, 0))
		return false;
	die_names_function(info->names, &die, callee);
	return callee->function != NULL;
}
