/* Finds a module's file and its debug files, and proves that each is the right one. */
#include "symbols/locate.h"

#include "symbols/fetch.h"
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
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

static bool is_module(const struct elf_file *file, const struct build_identity *identity)
{
	/* Archives keep whole seconds. */
	uint64_t seconds = identity->mtime_ns - identity->mtime_ns % NS_PER_SECOND;

	if (identity->build_id)
		return g_strcmp0(file->build_id, identity->build_id) == 0;
	return file->file_size == identity->size &&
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

static char *describe_difference(const struct elf_file *file, const struct build_identity *identity)
{
	if (!identity->build_id)
		return g_strdup_printf(
			"%s is not the file that was profiled (it has another size or modification time)",
			file->path);
	return g_strdup_printf("%s is not the file that was profiled (its build id is %s, not %s)",
	                       file->path, file->build_id ? file->build_id : "missing", identity->build_id);
}

static struct elf_file *open_original(struct locator *locator, const struct build_identity *identity,
                                      const char *path, struct absence *absence)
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
	return NULL;
}

/* Takes `path`. */
static struct elf_file *open_if_module(const struct build_identity *identity, char *path)
{
	struct elf_file *file = elf_file_open(path);

	g_free(path);
	if (file && is_module(file, identity))
		return file;
	elf_file_close(file);
	return NULL;
}

static struct elf_file *open_through_process(const struct build_identity *identity, const char *path,
                                             uint32_t pid)
{
	struct elf_file *file = open_if_module(identity, g_strdup_printf("/proc/%u/exe", pid));

	return file ? file : open_if_module(identity, g_strdup_printf("/proc/%u/root%s", pid, path));
}

/* `record` holds the program open, and the library leaves the sampled files open for its sealer. */
static struct elf_file *open_held(const struct build_identity *identity)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	struct elf_file *file = NULL;

	for (const char *name; !file && descriptors && (name = g_dir_read_name(descriptors));)
		file = open_if_module(identity, g_strconcat("/proc/self/fd/", name, NULL));
	return file;
}

/* A program that was started in a chroot wrote its dump there too. */
static struct elf_file *open_in_jail(const struct build_identity *identity, const char *path,
                                     const char *folder)
{
	g_autofree char *root = realpath(folder, NULL);
	struct elf_file *file = NULL;

	for (char *end = root ? strchr(root, '\0') : NULL; !file && end && end > root + 1;
	     end = strrchr(root, '/')) {
		*end = '\0';
		file = open_if_module(identity, g_build_filename(root, path, NULL));
	}
	return file;
}

/* As common/dump/kept_copy.c names it. */
static char *kept_copy_path(const struct build_identity *identity, const char *folder)
{
	if (identity->build_id)
		return g_strdup_printf("%s/kept-%s.elf", folder, identity->build_id);
	return g_strdup_printf("%s/kept-%" PRIu64 "-%" PRIu64 ".elf", folder, identity->size,
	                       identity->mtime_ns);
}

/* A snapshot's dumps are in a folder within the run's. A copy with no build id is believed for its name. */
static struct elf_file *open_kept_copy(const struct build_identity *identity, const char *folder)
{
	g_autofree char *parent = g_strconcat(folder, "/..", NULL);
	g_autofree char *own = kept_copy_path(identity, folder), *above = kept_copy_path(identity, parent);
	struct elf_file *file = elf_file_open(access(own, F_OK) == 0 ? own : above);

	return identity->build_id ? only_with_id(file, identity->build_id) : file;
}

struct elf_file *locate_module(struct locator *locator, const struct build_identity *identity,
                               const char *path, const struct whereabouts *where, struct absence *absence)
{
	const char *folder = where->folder;
	struct elf_file *file = open_original(locator, identity, path, absence);
	g_autofree char *kept = folder ? kept_copy_path(identity, folder) : NULL;

	if (path[0] == '[')
		return file;
	if (file && kept && locator->spare_copies && access(kept, F_OK) == 0)
		g_ptr_array_add(locator->spare_copies, (void *)store_string(locator->store, kept));
	if (!file && where->executable)
		file = open_if_module(identity, g_strdup(where->executable));
	if (!file && where->pid)
		file = open_through_process(identity, path, where->pid);
	if (!file)
		file = open_held(identity);
	if (!file && folder)
		file = open_in_jail(identity, path, folder);
	if (!file && folder)
		file = open_kept_copy(identity, folder);
	return file ? file : download(locator, FETCH_EXECUTABLE, identity->build_id, path);
}

struct elf_file *locate_package(struct locator *locator, const struct elf_file *debug, const char *path)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	const char *own = debug->path ? debug->path : path;
	g_autofree char *real = realpath(own, NULL), *real_module = realpath(path, NULL);
	struct elf_file *package = NULL;

	g_ptr_array_add(paths, g_strconcat(own, ".dwp", NULL));
	g_ptr_array_add(paths, g_strconcat(real ? real : own, ".dwp", NULL));
	add_candidate(locator, paths, g_strconcat(path, ".dwp", NULL));
	add_candidate(locator, paths, g_strconcat(real_module ? real_module : path, ".dwp", NULL));
	add_candidate(locator, paths, g_strconcat(DEBUG_ROOT, path, ".dwp", NULL));
	for (size_t i = 0; i < paths->len && !package; i++)
		package = elf_file_open(paths->pdata[i]);
	return package;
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
			if (build_id && file->build_id
			            ? strcmp(build_id, file->build_id) == 0
			            : link && crc32_z(0, file->bytes, file->file_size) == crc)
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
