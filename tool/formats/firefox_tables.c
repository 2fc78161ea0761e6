/* The tables that a Firefox profile's threads share: stacks, frames, functions, files and strings. */
#include "base/containers.h"
#include "formats/firefox.h"
#include "formats/json_stream.h"
#include "formats/tones.h"

#define RESOURCE_LIBRARY 1

/* A table is an object of columns, and then their length. */
#define COLUMN(key, ...)                                      \
	do {                                                  \
		JSON_PUT_ARRAY(out, key, count, __VA_ARGS__); \
		putc(',', out);                               \
	} while (0)
#define CONSTANT_COLUMN(key, text) COLUMN(key, fputs(text, out))

static void end_table(size_t count, FILE *out)
{
	fprintf(out, "\"length\":%zu},\n", count);
}

static void put_optional(uint32_t index, const char *none, FILE *out)
{
	if (index == PROFILE_NONE)
		fputs(none, out);
	else
		fprintf(out, "%u", index);
}

static void put_new_string(json_t *strings, const char *text, FILE *out)
{
	fprintf(out, "%zu", json_array_size(strings));
	json_array_append_new(strings, json_string(text));
}

json_t *firefox_categories(void)
{
	/* The first grey one is the format's default. */
	static const char *const categories[TONE_STATE + STATE_INDEXES][2] = {
		{"Program", "orange"},
		{"Libraries", "yellow"},
		{"C and C++ runtime", "green"},
		{"In no file", "brown"},
		{"Other", "grey"},
		{"Running", "orange"},
		{"Kernel", "red"},
		{"CPU wait", "lightred"},
		{"Lock", "magenta"},
		{"I/O", "blue"},
		{"Sleep", "lightblue"},
		{"Child", "purple"},
		{"Other wait", "darkgrey"},
		{"Events", "teal"},
		{"GIL", "magenta"},
	};
	json_t *list = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(categories); i++)
		json_array_append_new(list, json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
		                                      categories[i][1], "subcategories", "Other"));
	return list;
}

/* The tree's root is not written, so node n is stack n - 1. Site s is frame 2s, or 2s + 1 if inlined. */
static void write_stacks(const struct site_tree *tree, FILE *out)
{
	const struct site_node *nodes = tree->nodes + 1;
	size_t count = tree->node_count - 1;

	fputs("\"stackTable\":{", out);
	COLUMN("frame", fprintf(out, "%u", 2 * nodes[i].site + nodes[i].inlined));
	COLUMN("prefix", put_optional(nodes[i].parent - 1, "null", out));
	end_table(count, out);
}

static void write_frames(const struct site_tree *tree, FILE *out)
{
	const struct site *sites = tree->sites;
	size_t count = 2 * (size_t)tree->site_count;

	fputs("\"frameTable\":{", out);
	COLUMN("func", fprintf(out, "%u", sites[i / 2].function));
	COLUMN("inlineDepth", fprintf(out, "%zu", i % 2));
	COLUMN("category", fprintf(out, "%u", tree->functions[sites[i / 2].function].tone));
	COLUMN("line", put_optional(sites[i / 2].line ? sites[i / 2].line : PROFILE_NONE, "null", out));
	CONSTANT_COLUMN("subcategory", "0");
	CONSTANT_COLUMN("address", "-1");
	CONSTANT_COLUMN("nativeSymbol", "null");
	CONSTANT_COLUMN("innerWindowID", "0");
	CONSTANT_COLUMN("column", "null");
	end_table(count, out);
}

static void write_functions(const struct site_tree *tree, json_t *strings, FILE *out)
{
	size_t count = tree->function_count;
	g_autofree uint32_t *files = g_new0(uint32_t, count + 1), *lines = g_new0(uint32_t, count + 1);

	/* A function has one file here: its own if a site is in that, and otherwise any site's. */
	for (size_t i = 0; i < count; i++)
		files[i] = lines[i] = PROFILE_NONE;
	for (uint32_t i = 0; i < tree->site_count; i++) {
		const struct site *site = &tree->sites[i];
		const struct function *function = site_tree_function(tree, site->function);
		bool own = site->file != PROFILE_NONE &&
		           g_str_equal(tree->files[site->file].path, function->file);

		if (own || files[site->function] == PROFILE_NONE)
			files[site->function] = site->file;
		if (own && function->line)
			lines[site->function] = function->line;
	}
	fputs("\"funcTable\":{", out);
	COLUMN("name", put_new_string(strings, site_tree_function(tree, i)->name, out));
	COLUMN("resource", put_optional(site_tree_function(tree, i)->module, "-1", out));
	COLUMN("source", put_optional(files[i], "null", out));
	COLUMN("lineNumber", put_optional(lines[i], "null", out));
	CONSTANT_COLUMN("columnNumber", "null");
	CONSTANT_COLUMN("isJS", "false");
	CONSTANT_COLUMN("relevantForJS", "false");
	end_table(count, out);
}

static void write_resources(const struct profile *profile, json_t *strings, FILE *out)
{
	size_t count = profile->module_count;

	fputs("\"resourceTable\":{", out);
	COLUMN("lib", fprintf(out, "%zu", i));
	COLUMN("name", put_new_string(strings, profile->modules[i].name, out));
	CONSTANT_COLUMN("host", "null");
	CONSTANT_COLUMN("type", G_STRINGIFY(RESOURCE_LIBRARY));
	end_table(count, out);
}

static void write_sources(const struct site_tree *tree, json_t *strings, FILE *out)
{
	size_t count = tree->file_count;

	fputs("\"sources\":{", out);
	COLUMN("filename", put_new_string(strings, tree->files[i].path, out));
	CONSTANT_COLUMN("uuid", "null");
	end_table(count, out);
}

static json_t *library_of(const struct profile_module *module)
{
	return json_pack("{ss ss ss ss ss ss ss?}", "name", module->name, "debugName", module->name, "path",
	                 module->path, "debugPath", module->path, "arch", "", "breakpadId", "", "codeId",
	                 module->build_id[0] ? module->build_id : NULL);
}

void firefox_write_tables(const struct site_tree *tree, json_t *strings, FILE *out)
{
	const struct profile *profile = tree->profile;

	JSON_PUT_ARRAY(out, "libs", profile->module_count, json_put(out, library_of(&profile->modules[i])));
	fputs(",\n\"shared\":{", out);
	write_stacks(tree, out);
	write_frames(tree, out);
	write_functions(tree, strings, out);
	write_resources(profile, strings, out);
	write_sources(tree, strings, out);
	fputs("\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],", out);
	end_table(0, out);
	fputs("\"stringArray\":", out);
	json_put(out, json_incref(strings));
	putc('}', out);
}
