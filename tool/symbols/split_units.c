/* libdw joins a skeleton to a .dwo file only, at the path in the skeleton, and opens whatever is there. So
 * the file is found and opened here, a package's unit is first made into a .dwo in memory, and libdw is shown
 * that descriptor's path in place of the skeleton's. */
#include "symbols/split_units.h"

#include "symbols/die_attributes.h"
#include "symbols/dwarf_package.h"
#include <dwarf.h>
#include <string.h>
#include <unistd.h>

#define LINK_SIZE 32

struct split_units {
	struct locator *locator;
	struct elf_file *file, *package;
	const char *module_path;
	char *strings; /* .debug_str, with room for a link at any place in it */
	size_t strings_size;
	bool prepared;
};

struct split_units *split_units_new(struct locator *locator, struct elf_file *file, const char *module_path)
{
	struct split_units *units = g_new0(struct split_units, 1);

	*units = (struct split_units){.locator = locator, .file = file, .module_path = module_path};
	return units;
}

void split_units_free(struct split_units *units)
{
	elf_file_close(units->package);
	g_free(units->strings);
	g_free(units);
}

static void prepare(struct split_units *units)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(units->file, ".debug_str", &header), NULL);

	units->prepared = true;
	units->package = locate_package(units->locator, units->file, units->module_path);
	if (!data || !data->d_buf)
		return;
	units->strings_size = data->d_size;
	units->strings = memcpy(g_malloc0(data->d_size + LINK_SIZE), data->d_buf, data->d_size);
	data->d_buf = units->strings;
}

static const char *split_name(Dwarf_Die *unit)
{
	const char *name = die_string(unit, DW_AT_dwo_name);

	return name ? name : die_string(unit, DW_AT_GNU_dwo_name);
}

bool split_units_is_skeleton(Dwarf_Die *unit)
{
	return split_name(unit) != NULL;
}

/* `as_named` says that the skeleton's own path leads to it. */
static int open_unit(struct split_units *units, Dwarf_Die *unit, bool *as_named)
{
	const char *name = split_name(unit), *folder = die_string(unit, DW_AT_comp_dir);
	g_autofree char *path =
		name[0] == '/' || !folder ? g_strdup(name) : g_build_filename(folder, name, NULL);
	g_autofree char *home = g_path_get_dirname(units->file->path ? units->file->path : "");
	g_autofree char *base = g_path_get_basename(name);
	g_autofree char *copy = g_build_filename(units->locator->symfs ? units->locator->symfs : home,
	                                         units->locator->symfs ? path : name, NULL);
	g_autofree char *beside = g_build_filename(home, base, NULL);
	struct stat status;
	uint64_t id = 0;
	int fd = -1;

	if (units->package && dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0)
		fd = dwarf_package_extract(units->package, id);
	if (fd < 0 && units->locator->symfs)
		fd = regular_file_open(copy, &status);
	*as_named = fd < 0 && (fd = regular_file_open(path, &status)) >= 0 && path[0] == '/';
	if (fd < 0)
		fd = regular_file_open(copy, &status);
	return fd < 0 ? regular_file_open(beside, &status) : fd;
}

static void join(struct split_units *units, Dwarf_Die *unit, int fd, Dwarf_Die *split)
{
	size_t offset = (uintptr_t)split_name(unit) - (uintptr_t)units->strings;
	char saved[LINK_SIZE];

	if (offset >= units->strings_size)
		return;
	memcpy(saved, units->strings + offset, LINK_SIZE);
	g_snprintf(units->strings + offset, LINK_SIZE, "/proc/self/fd/%d", fd);
	dwarf_cu_info(unit->cu, NULL, NULL, NULL, split, NULL, NULL, NULL);
	memcpy(units->strings + offset, saved, LINK_SIZE);
}

Dwarf_Die split_units_entries(struct split_units *units, Dwarf_Die *unit)
{
	Dwarf_Die split = {0};
	bool as_named;
	int fd;

	if (!split_name(unit))
		return *unit;
	if (!units->prepared)
		prepare(units);
	fd = open_unit(units, unit, &as_named);
	if (as_named)
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	else if (fd >= 0)
		join(units, unit, fd, &split);
	if (fd >= 0)
		close(fd);
	if (split.addr)
		return split;
	store_warn(
		units->locator->store,
		"%s has split debug data that is missing or from another build, so inlined frames are left "
		"out; put its .dwo files or its .dwp package beside it",
		units->module_path);
	return *unit;
}
