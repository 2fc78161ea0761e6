/* The profile's tables of modules, functions, locations, stacks and labels: each entry is added once. */
#include "cli/text.h"
#include "profile/loader.h"
#include "symbols/symbols.h"
#include <inttypes.h>
#include <string.h>

/* A key of three numbers or interned strings. */
struct triple {
	uint64_t parts[3];
};

static guint triple_hash(gconstpointer key)
{
	const struct triple *triple = key;

	return index_map_hash(
		(void *)((triple->parts[0] * 1000003 + triple->parts[1]) * 999983 + triple->parts[2]));
}

static gboolean triple_equal(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct triple));
}

static GHashTable *triple_table_new(void)
{
	return g_hash_table_new_full(triple_hash, triple_equal, g_free, NULL);
}

static uint32_t triple_store(GHashTable *table, struct triple key, uint32_t index)
{
	struct triple *copy = g_new(struct triple, 1);

	*copy = key;
	return index_store(table, copy, index);
}

struct profile *profile_new(const struct profile_options *options)
{
	struct profile *profile = g_new0(struct profile, 1);

	/* These may stay empty, and must still be arrays that can be pointed into. */
	profile->samples = g_new(struct sample, 1);
	profile->threads = g_new(struct thread, 1);
	profile->marks = g_new(struct mark, 1);
	profile->readings = g_new(struct reading, 1);
	profile->title = profile->filter = "";
	profile->notes = g_ptr_array_new();
	profile->warnings = g_ptr_array_new();
	profile->symbol_warnings = g_ptr_array_new();
	profile->symbols = symbols_new(
		&(struct symbols_options){.symfs = options->symfs, .names_only = options->names_only});
	profile->index = g_new(struct profile_index, 1);
	*profile->index = (struct profile_index){
		.strings = g_string_chunk_new(1 << 16),
		.modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.functions = triple_table_new(),
		.locations = triple_table_new(),
		.markers = triple_table_new(),
		.stacks = index_map_new(),
		.label_sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.activities = index_map_new(),
		.no_inline = options->no_inline,
	};
	ARRAY_ADD(profile->activities, profile->activity_count,
	          (struct activity){SELFPROF_STATE_RUNNING, WAIT_NONE, "", PROFILE_NONE});
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	struct profile_index *index = profile->index;
	GHashTable *tables[] = {index->modules, index->functions,  index->locations, index->markers,
	                        index->stacks,  index->label_sets, index->activities};
	void *arrays[] = {profile->processes,  profile->threads,    profile->events,    profile->modules,
	                  profile->functions,  profile->frames,     profile->locations, profile->stacks,
	                  profile->label_sets, profile->activities, profile->counters,  profile->inputs,
	                  profile->labels,     profile->samples,    profile->marks,     profile->readings};

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_free(arrays[i]);
	g_string_chunk_free(index->strings);
	g_free(index);
	g_ptr_array_unref(profile->notes);
	g_ptr_array_unref(profile->warnings);
	g_ptr_array_unref(profile->symbol_warnings);
	symbols_free(profile->symbols);
	g_free(profile);
}

const char *profile_text(struct profile *profile, const char *bytes)
{
	g_autofree char *safe = text_is_safe(bytes) ? NULL : text_safe(bytes);

	return g_string_chunk_insert_const(profile->index->strings, safe ? safe : bytes);
}

void profile_add_sentence(struct profile *profile, GPtrArray *list, const char *bytes)
{
	const char *text = profile_text(profile, bytes);

	if (list->len < DUMP_MAX_NOTES && !g_ptr_array_find(list, text, NULL))
		g_ptr_array_add(list, (void *)text);
}

static struct module describe_module(struct profile *profile, const struct dump_module *module,
                                     const char *hex)
{
	GStringChunk *strings = profile->index->strings;
	const char *slash = strrchr(module->path, '/');

	return (struct module){
		.name = profile_text(profile, slash ? slash + 1 : module->path),
		.path = profile_text(profile, module->path),
		.build_id = profile_text(profile, hex),
		.bias = module->bias,
		.start = module->start,
		.end = module->end,
		.raw_path = g_string_chunk_insert_const(strings, module->path),
		.raw_build_id = (const uint8_t *)g_string_chunk_insert_len(
			strings, module->build_id ? (const char *)module->build_id : "",
			module->build_id_size),
		.raw_build_id_size = module->build_id_size,
		.file_size = module->file_size,
		.mtime_ns = module->mtime_ns,
	};
}

uint32_t profile_module(struct profile *profile, const struct dump_module *module)
{
	g_autoptr(GString) hex = g_string_new(NULL);
	g_autofree char *key = NULL;
	uint32_t index;

	for (size_t i = 0; module && i < module->build_id_size; i++) {
		g_string_append_c(hex, "0123456789abcdef"[module->build_id[i] >> 4]);
		g_string_append_c(hex, "0123456789abcdef"[module->build_id[i] & 15]);
	}
	key = module ? g_strdup_printf("%s %" PRIu64 " %" PRIu64 " %s", hex->str, module->file_size,
	                               module->mtime_ns, module->path)
	             : g_strdup("");
	index = index_find(profile->index->modules, key);
	if (index != INDEX_MISSING)
		return index;
	index = ARRAY_ADD(profile->modules, profile->module_count,
	                  module ? describe_module(profile, module, hex->str)
	                         : (struct module){.name = "[unknown]", .path = "", .build_id = ""});
	return index_store(profile->index->modules, g_steal_pointer(&key), index);
}

/* The file is part of the key: static functions of one name are common. */
static uint32_t add_function(struct profile *profile, uint32_t module, const struct symbols_frame *frame)
{
	struct function function = {
		.name = profile_text(profile, frame->function),
		.file = profile_text(profile, frame->decl_file ? frame->decl_file : ""),
		.line = frame->decl_line,
		.module = module,
	};
	struct triple key = {{module, (uintptr_t)function.name, (uintptr_t)function.file}};
	uint32_t index = index_find(profile->index->functions, &key);

	if (index != INDEX_MISSING)
		return index;
	function.linkage = frame->linkage ? profile_text(profile, frame->linkage) : function.name;
	return triple_store(profile->index->functions, key,
	                    ARRAY_ADD(profile->functions, profile->function_count, function));
}

uint32_t profile_location(struct profile *profile, uint32_t module, uint64_t offset,
                          const struct symbols_location *symbols)
{
	struct triple key = {{module, offset, (uintptr_t)symbols}};
	struct location location = {offset, module, profile->frame_count, 0, symbols};
	uint32_t index = index_find(profile->index->locations, &key);

	if (index != INDEX_MISSING)
		return index;
	for (uint32_t i = profile->index->no_inline ? symbols->count - 1 : 0; i < symbols->count; i++) {
		const struct symbols_frame *named = &symbols->frames[i];
		struct frame frame = {add_function(profile, module, named), named->line,
		                      profile_text(profile, named->file ? named->file : ""), named->file};

		ARRAY_ADD(profile->frames, profile->frame_count, frame);
		location.frame_count++;
	}
	return triple_store(profile->index->locations, key,
	                    ARRAY_ADD(profile->locations, profile->location_count, location));
}

uint32_t profile_marker(struct profile *profile, enum function_kind kind, const char *name)
{
	const char *text = profile_text(profile, name), *nowhere = profile_text(profile, "");
	struct triple key = {{kind, (uintptr_t)text, 0}};
	uint32_t index = index_find(profile->index->markers, &key), function, frame;

	if (index != INDEX_MISSING)
		return index;
	function = ARRAY_ADD(profile->functions, profile->function_count,
	                     (struct function){text, text, nowhere, 0, PROFILE_NONE, kind});
	frame = ARRAY_ADD(profile->frames, profile->frame_count, (struct frame){function, 0, nowhere, NULL});
	return triple_store(profile->index->markers, key,
	                    ARRAY_ADD(profile->locations, profile->location_count,
	                              (struct location){0, PROFILE_NONE, frame, 1, NULL}));
}

uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	uint32_t index = index_map_get(profile->index->stacks, index_pair(caller, location));

	if (index != INDEX_MISSING)
		return index;
	return index_map_put(
		profile->index->stacks, index_pair(caller, location),
		ARRAY_ADD(profile->stacks, profile->stack_count, (struct stack){caller, location}));
}

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

uint32_t profile_label_set(struct profile *profile, const struct dump_labels *labels)
{
	struct label_set set = {.first = profile->label_count};
	const char *end = labels->pairs + labels->size;
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GString) key = g_string_new(NULL);
	uint32_t index;

	for (const char *at = labels->pairs; at < end; set.count++) {
		const char *value = MIN(at + strlen(at) + 1, end);

		ARRAY_ADD(profile->labels, profile->label_count,
		          (struct label){profile_text(profile, at), profile_text(profile, value)});
		at = MIN(value + strlen(value) + 1, end);
	}
	if (!set.count)
		return PROFILE_NONE;
	qsort(profile->labels + set.first, set.count, sizeof(struct label), compare_labels);
	for (const struct label *label = profile->labels + set.first;
	     label < profile->labels + profile->label_count; label++) {
		g_string_append_printf(text, "%s%s=%s", text->len ? ", " : "", label->key, label->value);
		g_string_append_printf(key, "%s\n%s\n", label->key, label->value);
	}
	index = index_find(profile->index->label_sets, key->str);
	if (index != INDEX_MISSING) {
		profile->label_count = set.first;
		return index;
	}
	set.text = profile_text(profile, text->str);
	return index_store(profile->index->label_sets, g_strdup(key->str),
	                   ARRAY_ADD(profile->label_sets, profile->label_set_count, set));
}
