/* Finds and reads the source files that debug data names. */
#include "profile/source_files.h"

#include "base/containers.h"
#include "base/readable.h"
#include "symbols/elf_file.h"
#include <string.h>

#define MAX_SOURCE_BYTES (64u << 20)
#define MAX_LINE_BYTES 1000
#define TAB_WIDTH 8

struct source_files {
	char *const *folders;
	const char *symfs;
	GHashTable *files;
};

static void source_free(void *pointer)
{
	struct source_file *source = pointer;

	g_free(source->path);
	g_free(source->lines);
	g_free(source->text);
	g_free(source);
}

struct source_files *sources_new(char *const *folders, const char *symfs)
{
	struct source_files *sources = g_new(struct source_files, 1);

	*sources = (struct source_files){folders, symfs,
	                                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_free)};
	return sources;
}

void sources_free(struct source_files *sources)
{
	g_hash_table_unref(sources->files);
	g_free(sources);
}

/* Takes `path`, which may be NULL. */
static bool read_source(struct source_file *source, char *path, uint64_t built_ns)
{
	struct stat status;
	size_t size;

	source->text = path ? regular_file_read(path, MAX_SOURCE_BYTES, &size, &status) : NULL;
	if (!source->text) {
		g_free(path);
		return false;
	}
	source->path = path;
	source->edited = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec > built_ns;
	for (char *line = source->text, *end; line < source->text + size; line = end + 1) {
		end = memchr(line, '\n', source->text + size - line);
		if (!end)
			end = source->text + size;
		*end = '\0';
		ARRAY_ADD(source->lines, source->line_count, line);
	}
	return true;
}

/* DIR/a/b/c.c, then DIR/b/c.c, then DIR/c.c: the tree may have been built anywhere. */
static bool read_under(struct source_file *source, const char *folder, const char *path, uint64_t built_ns)
{
	for (const char *rest = path; rest && *rest; rest = strchr(rest + 1, '/'))
		if (read_source(source, g_build_filename(folder, rest, NULL), built_ns))
			return true;
	return false;
}

const struct source_file *sources_get(struct source_files *sources, struct symbols_module *module,
                                      const char *path, uint64_t built_ns)
{
	struct source_file *source = g_hash_table_lookup(sources->files, path);

	if (source)
		return source;
	source = g_new0(struct source_file, 1);
	g_hash_table_insert(sources->files, g_strdup(path), source);
	for (char *const *folder = sources->folders; folder && *folder; folder++)
		if (read_under(source, *folder, path, built_ns))
			return source;
	if (sources->symfs && read_source(source, g_build_filename(sources->symfs, path, NULL), built_ns))
		return source;
	/* A server's copy goes by the build id, so its time says nothing. */
	if (!read_source(source, g_strdup(path), built_ns))
		read_source(source, symbols_fetch_source(module, path), UINT64_MAX);
	return source;
}

char *source_line(const struct source_file *source, uint32_t line)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *at = line && line <= source->line_count ? source->lines[line - 1] : "";

	for (; *at && text->len < MAX_LINE_BYTES; at++) {
		if (*at == '\t')
			g_string_append_printf(text, "%*s", (int)(TAB_WIDTH - text->len % TAB_WIDTH), "");
		else
			g_string_append_c(text, *at);
	}
	if (*at)
		g_string_append(text, "...");
	return text_safe(g_strchomp(text->str));
}
