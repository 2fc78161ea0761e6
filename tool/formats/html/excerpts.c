/* Chooses the source text that goes into the page: the lines around those that have samples, hottest
 * first, up to a limit. */
#include "base/containers.h"
#include "formats/html/page.h"
#include "profile/source_files.h"
#include <string.h>

#define CONTEXT_LINES 10
#define MAX_TEXT_BYTES (1 << 20)
#define MAX_FILES 200

struct heat {
	uint32_t site;
	uint64_t self, total; /* in samples, which every event has */
};

static int compare_heat(const void *left, const void *right)
{
	const struct heat *a = left, *b = right;

	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->site, b->site);
}

/* To be freed. A total counts recursion more than once, which does no harm to an order. */
static struct heat *sites_by_heat(struct site_tree *tree)
{
	const struct profile *profile = tree->profile;
	g_autofree uint64_t *totals = g_new0(uint64_t, tree->node_count);
	struct heat *heats = g_new0(struct heat, tree->site_count + 1);

	for (size_t i = 0; i < profile->sample_count; i++) {
		uint32_t node = tree->node_of_stack[profile->samples[i].stack];

		totals[node]++;
		heats[tree->nodes[node].site].self++;
	}
	for (uint32_t n = tree->node_count; n-- > 1;) {
		totals[tree->nodes[n].parent] += totals[n];
		heats[tree->nodes[n].site].total += totals[n];
	}
	for (uint32_t i = 0; i < tree->site_count; i++)
		heats[i].site = i;
	qsort(heats, tree->site_count, sizeof(*heats), compare_heat);
	return heats;
}

/* Returns the bytes added. */
static size_t add_lines(json_t *text, const struct source_file *source, uint32_t centre)
{
	uint64_t last = MIN((uint64_t)centre + CONTEXT_LINES, source->line_count);
	size_t size = 0;

	for (uint64_t line = subtract_or_zero(centre, CONTEXT_LINES + 1) + 1; line <= last; line++) {
		g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT, line), *words = NULL;

		if (json_object_get(text, key))
			continue;
		words = source_line(source, line);
		json_object_set_new(text, key, json_string(words));
		size += strlen(key) + strlen(words);
	}
	return size;
}

static const char *problem_with(const struct source_file *source)
{
	if (!source->path)
		return "could not be read";
	return source->edited ? "is newer than the profile, so its lines may have moved" : "";
}

json_t *page_excerpts(const struct page *page)
{
	struct site_tree *tree = page->tree;
	g_autofree struct heat *heats = sites_by_heat(tree);
	g_autofree const struct source_file **opened =
		g_new0(const struct source_file *, tree->file_count + 1);
	struct source_files *sources = sources_new(NULL, NULL);
	/* With no module to name, no debuginfod server is asked: hundreds of fetches would hold the page up.
	 */
	static const struct selfprof_dump_header no_process;
	struct symbols_dump *dump =
		symbols_dump_open(tree->profile->symbols, &(struct symbols_dump_info){.header = &no_process});
	struct symbols_module *no_module = symbols_module(dump, NULL);
	json_t *files = json_array();
	size_t size = 0, file_count = 0;

	for (uint32_t i = 0; i < tree->file_count; i++)
		json_array_append_new(files,
		                      json_pack("{ss ss s{}}", "path", tree->files[i].path, "problem",
		                                page->view->no_source ? "was left out by --no-source"
		                                                      : "was left out to keep the page small",
		                                "text"));
	for (uint32_t i = 0; !page->view->no_source && i < tree->site_count && size < MAX_TEXT_BYTES; i++) {
		const struct site *site = &tree->sites[heats[i].site];
		json_t *file;

		if (!site->line || (!opened[site->file] && file_count == MAX_FILES))
			continue;
		file = json_array_get(files, site->file);
		if (!opened[site->file]) {
			opened[site->file] = sources_get(sources, no_module, tree->files[site->file].raw_path,
			                                 tree->profile->start_realtime_ns);
			json_object_set_new(file, "problem", json_string(problem_with(opened[site->file])));
			file_count += opened[site->file]->path != NULL;
		}
		size += add_lines(json_object_get(file, "text"), opened[site->file], site->line);
	}
	symbols_dump_close(dump);
	sources_free(sources);
	return files;
}
