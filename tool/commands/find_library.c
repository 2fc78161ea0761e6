/* The library is found from the command's own place, so that an installed tree can be moved. */
#include "commands/find_library.h"
#include "base/cli.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY_NAME "libselfprof.so"
#define HEAP_LIBRARY_NAME "libselfprof-heap.so"
/* The loader splits LD_PRELOAD at these, and has no way to quote them. */
#define SEPARATORS " :"

static char *search(const char *own_folder, const char *name)
{
	static const char *const folders[] = {".", SELFPROF_LIB_FROM_BIN};
	static const char *const endings[] = {"", ".0"};

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		for (size_t j = 0; j < G_N_ELEMENTS(endings); j++) {
			g_autofree char *relative = g_strconcat(folders[i], "/", name, endings[j], NULL);
			g_autofree char *path = g_canonicalize_filename(relative, own_folder);

			if (!access(path, R_OK))
				return g_steal_pointer(&path);
		}
	}
	return NULL;
}

static bool is_plain(const char *path)
{
	return path[0] == '/' && !strpbrk(path, SEPARATORS "$");
}

static bool make_link(struct library *library, const char *name, GError **error)
{
	const char *temporary = is_plain(g_get_tmp_dir()) ? g_get_tmp_dir() : "/tmp";
	g_autofree char *folder = g_build_filename(temporary, "libselfprof-XXXXXX", NULL);

	/* Open to all, for children that change their user. */
	if (g_mkdtemp(folder) && !chmod(folder, 0755)) {
		library->link = g_build_filename(folder, name, NULL);
		if (!symlink(library->path, library->link))
			return true;
	}
	return cli_set_error(
		error,
		"LD_PRELOAD cannot name %s, and a link to it cannot be made in %s: %s; move it to a path with no space or colon",
		library->path, temporary, g_strerror(errno));
}

bool library_find(struct library *library, bool for_heap, GError **error)
{
	const char *name = for_heap ? HEAP_LIBRARY_NAME : LIBRARY_NAME;
	g_autofree char *command = g_file_read_link("/proc/self/exe", NULL), *folder = NULL;

	if (!command) {
		g_autofree char *found = g_find_program_in_path(program_invocation_name);

		command = g_canonicalize_filename(found ? found : program_invocation_name, NULL);
	}
	folder = g_path_get_dirname(command);
	*library = (struct library){search(folder, name), NULL};
	if (!library->path)
		return cli_set_error(error,
		                     "%s is neither in %s nor in " SELFPROF_LIB_FROM_BIN
		                     " from there; keep it beside the command, or use `make install`",
		                     name, folder);
	return is_plain(library->path) || make_link(library, name, error);
}

char **library_preload(const struct library *library, char **environment)
{
	const char *inherited = g_environ_getenv(environment, "LD_PRELOAD");
	g_auto(GStrv) words = g_strsplit_set(inherited ? inherited : "", SEPARATORS, -1);
	g_autoptr(GString) list = g_string_new(library->link ? library->link : library->path);

	for (char **word = words; *word; word++) {
		g_autofree char *name = g_path_get_basename(*word);

		if (**word && !g_str_has_prefix(name, LIBRARY_NAME) && strcmp(name, HEAP_LIBRARY_NAME) != 0)
			g_string_append_printf(list, ":%s", *word);
	}
	return g_environ_setenv(environment, "LD_PRELOAD", list->str, TRUE);
}

bool library_preload_beside(const struct library *library, const char *name, char ***environment)
{
	g_autofree char *folder = g_path_get_dirname(library->path);
	g_autofree char *named_folder = g_path_get_dirname(library->link ? library->link : library->path);
	g_autofree char *path = g_build_filename(folder, name, NULL),
			*named = g_build_filename(named_folder, name, NULL);
	const char *inherited = g_environ_getenv(*environment, "LD_PRELOAD");
	g_autofree char *list = g_strconcat(inherited ? inherited : "", ":", named, NULL);

	if (access(path, R_OK) || (library->link && symlink(path, named)))
		return false;
	*environment = g_environ_setenv(*environment, "LD_PRELOAD", list, TRUE);
	return true;
}

void library_release(struct library *library, bool in_use)
{
	if (library->link && !in_use) {
		g_autofree char *folder = g_path_get_dirname(library->link);
		g_autoptr(GDir) links = g_dir_open(folder, 0, NULL);

		for (const char *name; links && (name = g_dir_read_name(links));) {
			g_autofree char *link = g_build_filename(folder, name, NULL);

			unlink(link);
		}
		rmdir(folder);
	}
	g_clear_pointer(&library->link, g_free);
	g_clear_pointer(&library->path, g_free);
}
