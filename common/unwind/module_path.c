/* Asks the loader for a module's path, and the kernel where the loader does not know. */
#include "common/unwind/module_path.h"

#include "common/base/descriptors.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/unwind/loaded.h"

#define DELETED " (deleted)"

struct mapping_search {
	uintptr_t address;
	char *path;
};

BULKY static char next_root[PATH_MAX], root[PATH_MAX];
static int root_length; /* 0 outside a chroot */

struct maps_line module_path_parse_mapping(const char *line)
{
	struct maps_line mapping = {0};
	const int tail = sizeof DELETED - 1, rights = sizeof "r-xp";

	mapping.start = text_take_number(&line, 16);
	mapping.end = text_take_number(&line, 16);
	if (strlen(line) > (size_t)rights) {
		mapping.executable = line[2] == 'x';
		line += rights;
		mapping.offset = text_take_number(&line, 16);
	}
	while (*line && *line != '/' && *line != '[')
		line++;
	mapping.path = *line == '/' ? line : "";
	mapping.path_length = (int)strlen(mapping.path);
	mapping.deleted =
		mapping.path_length > tail && strcmp(line + mapping.path_length - tail, DELETED) == 0;
	mapping.path_length -= mapping.deleted ? tail : 0;
	return mapping;
}

void module_path_from_outside(const char *given, int length, char path[PATH_MAX])
{
	text_format(path, PATH_MAX, "%.*s%.*s", load_acquire(root_length), root, length, given);
}

const char *module_path_from_inside(const char *path)
{
	size_t length = load_acquire(root_length);

	if (!length)
		return path;
	return strlen(path) > length && memcmp(path, root, length) == 0 && path[length] == '/' ? path + length
	                                                                                       : NULL;
}

static bool take_mapping(const char *line, void *context)
{
	struct mapping_search *search = context;
	struct maps_line mapping = module_path_parse_mapping(line);

	if (search->address < mapping.start || search->address >= mapping.end)
		return false;
	text_format(search->path, PATH_MAX, "%.*s", mapping.path_length, mapping.path);
	return true;
}

static void make_absolute(const char *name, char path[PATH_MAX])
{
	long length = name[0] == '/' ? 0 : sys(getcwd, path, PATH_MAX - 1);

	if (length <= 0)
		length = 0;
	else if (length == sizeof "/")
		length = 1;
	else
		path[length - 1] = '/';
	while (text_after(name, "./"))
		name += 2;
	text_format(path + length, PATH_MAX - length, "%s", name);
}

static void add_root(char path[PATH_MAX])
{
	size_t length = strlen(path) + 1, added = load_acquire(root_length);

	if (!added || added + length > PATH_MAX)
		return;
	memmove(path + added, path, length);
	memcpy(path, root, added);
}

/* The loader has no name for the program, and a relative one for a library opened that way. */
void module_path_find(uintptr_t start, const struct link_map *map, char path[PATH_MAX])
{
	struct mapping_search search = {start, path};

	if (start == process.vdso) {
		text_format(path, PATH_MAX, "[vdso]");
		return;
	}
	if (map->l_name[0] == '/' || !descriptors_read_lines("/proc/self/maps", take_mapping, &search) ||
	    !path[0])
		make_absolute(map == _r_debug.r_map ? process.started_as : map->l_name, path);
	if (!loaded_is_permanent(map))
		add_root(path);
}

void module_path_before_chroot(const char *folder)
{
	make_absolute(folder, next_root);
	add_root(next_root);
}

void module_path_after_chroot(void)
{
	size_t length = text_format(root, sizeof root, "%s", next_root);

	while (length && (root[length - 1] == '/' ||
	                  (length > 1 && root[length - 1] == '.' && root[length - 2] == '/')))
		length--;
	store_release(root_length, (int)length);
}
