/* Lists the dumps in the folders and files that a user names, or in the newest run here. */
#include "dump/dump.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { DEEPEST_FOLDER = 16 };

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool is_folder(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISDIR(status.st_mode);
}

/* Links to folders are not followed, so there are no loops. A folder that cannot be listed is given as
 * it is, for the reader to refuse with the reason: its dumps must not go missing in silence. */
static void add_folder(GPtrArray *paths, const char *folder, int depth_left)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	const char *name;

	if (!listing) {
		g_ptr_array_add(paths, g_strdup(folder));
		return;
	}
	while ((name = g_dir_read_name(listing)) && paths->len <= DUMP_MAX_FILES) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (depth_left && is_folder(path)) {
			if (!g_str_has_prefix(name, "snapshot-"))
				add_folder(paths, path, depth_left - 1);
		} else if (g_str_has_suffix(name, SELFPROF_DUMP_SUFFIX)) {
			g_ptr_array_add(paths, g_steal_pointer(&path));
		}
	}
}

/* When the latest of these dumps that has a header began; 0 if none has. */
static uint64_t latest_start(const GPtrArray *paths)
{
	uint64_t latest = 0;

	for (guint i = 0; i < paths->len; i++) {
		struct selfprof_dump_header header;

		if (dump_read_header(paths->pdata[i], &header, NULL, NULL))
			latest = MAX(latest, header.start_realtime_ns);
	}
	return latest;
}

char *dump_newest_run(GError **error)
{
	g_autoptr(GDir) listing = g_dir_open(".", 0, NULL);
	g_autoptr(GPtrArray) loose = g_ptr_array_new_with_free_func(g_free);
	uint64_t newest_ns = 0;
	char *newest = NULL;
	const char *name;

	while (listing && (name = g_dir_read_name(listing))) {
		g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
		uint64_t start_ns;

		if (g_str_has_suffix(name, SELFPROF_DUMP_SUFFIX))
			g_ptr_array_add(loose, g_strdup(name));
		/* Only a folder with the default name is searched in depth: the others may be anything. */
		if (is_folder(name) && !g_str_has_prefix(name, "snapshot-"))
			add_folder(paths, name, g_str_has_prefix(name, "selfprof-"));
		start_ns = latest_start(paths);
		if (start_ns > newest_ns) {
			newest_ns = start_ns;
			g_free(newest);
			newest = g_strdup(name);
		}
	}

	/* Dumps right here mean that this is a run's own folder. */
	if (loose->len && latest_start(loose) >= newest_ns) {
		g_free(newest);
		return g_strdup(".");
	}
	if (!newest)
		g_set_error(
			error, DUMP_ERROR, DUMP_ERROR_MISSING,
			"there is no run in this folder; name one, or make one with `selfprof record -- COMMAND`");
	return newest;
}

static bool add_input(GPtrArray *paths, const char *input, GError **error)
{
	guint before = paths->len;
	struct stat status;

	if (stat(input, &status)) {
		g_set_error(error, DUMP_ERROR, DUMP_ERROR_MISSING, "%s cannot be opened: %s", input,
		            g_strerror(errno));
		return false;
	}
	if (!S_ISDIR(status.st_mode)) {
		g_ptr_array_add(paths, g_strdup(input));
		return true;
	}
	add_folder(paths, input, DEEPEST_FOLDER);
	if (paths->len == before) {
		g_set_error(error, DUMP_ERROR, DUMP_ERROR_MISSING,
		            "%s has no dumps (*%s) in it; name the folder that a run wrote to", input,
		            SELFPROF_DUMP_SUFFIX);
		return false;
	}
	if (paths->len > DUMP_MAX_FILES) {
		g_set_error(error, DUMP_ERROR, DUMP_ERROR_BAD, "%s has more than %d dumps; name fewer", input,
		            DUMP_MAX_FILES);
		return false;
	}
	qsort(paths->pdata + before, paths->len - before, sizeof(*paths->pdata), compare_paths);
	return true;
}

GPtrArray *dump_find(const char *const *inputs, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	if (!inputs || !*inputs) {
		g_autofree char *newest = dump_newest_run(error);

		return newest && add_input(paths, newest, error) ? g_steal_pointer(&paths) : NULL;
	}
	for (; *inputs; inputs++)
		if (!add_input(paths, *inputs, error))
			return NULL;
	return g_steal_pointer(&paths);
}
