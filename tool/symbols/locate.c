/* Finds a module's file and its debug files, and proves that each is the right one. */
#include "symbols/locate.h"

#include "symbols/fetch.h"
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define NS_PER_SECOND 1000000000

bool has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	return file && (elf_file_section(file, ".debug_info", &header) ||
	                elf_file_section(file, ".zdebug_info", &header));
}

/* Takes `path`. The copy under --symfs is tried before this machine's own. */
static void add_candidate(const struct locator *locator, GPtrArray *paths, char *path)
{
	if (locator->symfs)
		g_ptr_array_add(paths, g_build_filename(locator->symfs, path, NULL));
	g_ptr_array_add(paths, path);
}

static void add_by_build_id(const struct locator *locator, GPtrArray *paths, const char *id)
{
	if (id && strlen(id) > 2)
		add_candidate(locator, paths,
		              g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2));
}

static bool is_module(const struct elf_file *file, const struct identity *identity)
{
	/* Archives keep whole seconds. */
	uint64_t seconds = identity->mtime_ns - identity->mtime_ns % NS_PER_SECOND;

	if (identity->build_id)
		return g_strcmp0(file->build_id, identity->build_id) == 0;
	return file->size == identity->size &&
	       (file->mtime_ns == identity->mtime_ns || file->mtime_ns == seconds);
}

static struct elf_file *only_with_id(struct elf_file *file, const char *build_id)
{
	if (file && build_id && g_strcmp0(file->build_id, build_id) == 0)
		return file;
	elf_file_close(file);
	return NULL;
}

static struct elf_file *download(struct locator *locator, enum fetch_kind kind, const char *build_id,
                                 const char *name)
{
	g_autofree char *path = build_id ? fetcher_get(locator->fetcher, kind, build_id, name) : NULL;

	return path ? only_with_id(elf_file_open(path), build_id) : NULL;
}

static char *describe_difference(const struct elf_file *file, const struct identity *identity)
{
	if (!identity->build_id)
		return g_strdup_printf(
			"%s is not the file that was profiled (it has another size or modification time)",
			file->path);
	return g_strdup_printf("%s is not the file that was profiled (its build id is %s, not %s)",
	                       file->path, file->build_id ? file->build_id : "missing", identity->build_id);
}

struct elf_file *locate_module(struct locator *locator, const struct identity *identity, const char *path,
                               struct absence *absence)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *base = g_path_get_basename(path);

	*absence = (struct absence){0};
	if (strcmp(path, "[vdso]") == 0) {
		absence->reason = "[vdso] is from another kernel";
		return only_with_id(elf_file_open_vdso(), identity->build_id);
	}
	add_candidate(locator, paths, g_strdup(path));
	if (locator->symfs)
		g_ptr_array_add(paths, g_build_filename(locator->symfs, base, NULL));
	for (size_t i = 0; i < paths->len; i++) {
		const char *candidate = paths->pdata[i];
		struct elf_file *file = elf_file_open(candidate);

		if (file && is_module(file, identity))
			return file;
		if (file && !absence->differs)
			*absence = (struct absence){
				store_take(locator->store, describe_difference(file, identity)), true};
		else if (!absence->reason)
			absence->reason = store_take(locator->store,
			                             g_strdup_printf("%s cannot be read (%s)", candidate,
			                                             regular_file_error(errno)));
		elf_file_close(file);
	}
	return download(locator, FETCH_EXECUTABLE, identity->build_id, path);
}

static void add_by_link(const struct locator *locator, GPtrArray *paths, const char *module_path,
                        const char *link)
{
	g_autofree char *folder = g_path_get_dirname(module_path);

	add_candidate(locator, paths, g_build_filename(folder, link, NULL));
	add_candidate(locator, paths, g_build_filename(folder, ".debug", link, NULL));
	add_candidate(locator, paths, g_build_filename(DEBUG_ROOT, folder, link, NULL));
}

struct elf_file *locate_debug(struct locator *locator, const char *build_id, const struct elf_file *module,
                              const char *path)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	GElf_Word crc = 0;
	const char *link = module && module->path ? dwelf_elf_gnu_debuglink(module->elf, &crc) : NULL;
	const char *stranger = NULL;
	struct elf_file *file;

	add_by_build_id(locator, paths, build_id);
	if (link) {
		g_autofree char *real = realpath(module->path, NULL);

		add_by_link(locator, paths, path, link);
		if (real && strcmp(real, path) != 0)
			add_by_link(locator, paths, real, link);
	}
	for (size_t i = 0; i < paths->len; i++) {
		file = elf_file_open(paths->pdata[i]);
		if (!file)
			continue;
		/* A link may carry the module's own name, and then the first candidate is the module. */
		if (!module || file->size != module->size || file->mtime_ns != module->mtime_ns) {
			if (build_id && file->build_id ? strcmp(build_id, file->build_id) == 0
			                               : link && crc32_z(0, file->bytes, file->size) == crc)
				return file;
			stranger = paths->pdata[i];
		}
		elf_file_close(file);
	}
	file = download(locator, FETCH_DEBUG, build_id, path);
	if (!file && stranger)
		store_warn(
			locator->store,
			"%s belongs to another build of %s and is not used; install the debug file of this build",
			stranger, path);
	return file;
}

bool locate_shared(struct locator *locator, const struct elf_file *debug, struct elf_file **shared)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *build_id = NULL, *real = NULL, *folder = NULL;
	GElf_Shdr header;
	Elf_Data *data = elf_file_data(debug, ".gnu_debugaltlink", &header);
	const char *link = data ? data->d_buf : NULL;
	size_t length = data ? strnlen(link, data->d_size) : 0;

	*shared = NULL;
	if (!data)
		return true;
	if (length + 1 >= data->d_size || !debug->path)
		return false;
	build_id = hex_string((const uint8_t *)link + length + 1, data->d_size - length - 1);
	add_by_build_id(locator, paths, build_id);
	real = realpath(debug->path, NULL);
	folder = g_path_get_dirname(real ? real : debug->path);
	if (link[0] == '/')
		add_candidate(locator, paths, g_strdup(link));
	else
		g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
	for (size_t i = 0; i < paths->len && !*shared; i++)
		*shared = only_with_id(elf_file_open(paths->pdata[i]), build_id);
	if (!*shared)
		*shared = download(locator, FETCH_DEBUG, build_id, link);
	if (!*shared)
		store_warn(locator->store,
		           "%s keeps part of its debug data in %s, which is missing or from another build; "
		           "install that for source lines and inlined frames",
		           debug->path, link);
	return *shared != NULL;
}
