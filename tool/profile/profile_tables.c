/* The profile's tables of modules, functions, locations, stacks and labels: each entry is added once. */
#include "base/readable.h"
#include "profile/loading.h"
#include "symbols/linkage.h"
#include "symbols/symbols.h"
#include <inttypes.h>
#include <string.h>

/* Tells a function's key from a location's, in the table of markers. */
#define FUNCTION_KEY 0x100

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
	profile->functions = g_new(struct function, 1);
	profile->locations = g_new(struct location, 1);
	profile->labels = g_new(struct label, 1);
	profile->samples = g_new(struct profile_sample, 1);
	profile->threads = g_new(struct profile_thread, 1);
	profile->marks = g_new(struct mark, 1);
	profile->readings = g_new(struct profile_reading, 1);
	profile->heap.event = PROFILE_NONE;
	profile->title = profile->filter = "";
	profile->notes = g_ptr_array_new();
	profile->warnings = g_ptr_array_new();
	profile->unreached = g_ptr_array_new();
	profile->unknowns = g_ptr_array_new();
	profile->symbol_warnings = g_ptr_array_new();
	profile->symbols = symbols_new(
		&(struct symbols_options){.symfs = options->symfs, .names_only = options->names_only});
	profile->index = g_new(struct profile_index, 1);
	*profile->index = (struct profile_index){
		.strings = g_string_chunk_new(1 << 16),
		.modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.functions = triple_table_new(),
		.signatures = index_map_new(),
		.locations = triple_table_new(),
		.markers = triple_table_new(),
		.stacks = index_map_new(),
		.label_sets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.activities = index_map_new(),
		.no_inline = options->no_inline,
	};
	ARRAY_ADD(profile->activities, profile->activity_count,
	          (struct activity){SELFPROF_STATE_RUNNING, WAIT_NONE, "", PROFILE_NONE, 0});
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	struct profile_index *index = profile->index;
	GHashTable *tables[] = {index->modules, index->functions,  index->locations,  index->markers,
	                        index->stacks,  index->label_sets, index->activities, index->signatures};
	void *arrays[] = {profile->processes,  profile->threads,     profile->events,
	                  profile->modules,    profile->functions,   profile->frames,
	                  profile->locations,  profile->stacks,      profile->label_sets,
	                  profile->activities, profile->counters,    profile->inputs,
	                  profile->labels,     profile->samples,     profile->marks,
	                  profile->readings,   profile->titles,      profile->locks,
	                  profile->deadlocked, profile->heap.blocks, profile->heap.residents};

	for (uint32_t i = 0; i < profile->lock_count; i++) {
		g_free(profile->locks[i].waits);
		g_free(profile->locks[i].tenures);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_free(arrays[i]);
	g_string_chunk_free(index->strings);
	g_free(index);
	g_ptr_array_unref(profile->notes);
	g_ptr_array_unref(profile->warnings);
	g_ptr_array_unref(profile->unknowns);
	g_ptr_array_unref(profile->unreached);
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

static struct profile_module describe_module(struct profile *profile, const struct dump_module *module,
                                             const char *hex)
{
	GStringChunk *strings = profile->index->strings;
	const char *slash = strrchr(module->path, '/');

	return (struct profile_module){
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
	                         : (struct profile_module){.name = "[unknown]", .path = "", .build_id = ""});
	return index_store(profile->index->modules, g_steal_pointer(&key), index);
}

static const char *signature_of(struct profile *profile, const struct symbols_frame *frame)
{
	g_autofree char *parameters = NULL;
	const char *known;

	if (frame->signature || !name_is_mangled(frame->linkage))
		return profile_text(profile, frame->signature ? frame->signature : "");
	known = g_hash_table_lookup(profile->index->signatures, frame->linkage);
	if (!known) {
		parameters = name_parameters(frame->linkage);
		known = profile_text(profile, parameters ? parameters : "");
		g_hash_table_insert(profile->index->signatures, (void *)frame->linkage, (void *)known);
	}
	return known;
}

/* Static functions of one name are common, and so are overloads and closures. */
static uint32_t add_function(struct profile *profile, uint32_t module, const struct symbols_frame *frame)
{
	GHashTable *functions = profile->index->functions;
	struct function function = {
		.name = profile_text(profile, frame->function),
		.file = profile_text(profile, frame->decl_file ? frame->decl_file : ""),
		.line = frame->decl_line,
		.module = module,
		.signature = signature_of(profile, frame),
	};
	uint32_t line = name_is_global_cplusplus(frame->linkage) ? 0 : function.line;
	struct triple key = {{index_pair(module, line), (uintptr_t)function.name, (uintptr_t)function.file}};
	const char *hash = line ? NULL : name_rust_hash(frame->linkage);
	uint32_t index = index_find(functions, &key);

	function.label = function.short_name = function.name;
	if (index != INDEX_MISSING) {
		const struct function *first = &profile->functions[index];

		/* An older seal has a signature for a static function, and none for its inlined copies. */
		if (!hash && (first->signature == function.signature ||
		              (line && (!*first->signature || !*function.signature))))
			return index;
		if (hash && strcmp(first->linkage, frame->linkage) == 0)
			return index;
		key = (struct triple){{index, 0, hash ? (uintptr_t)hash : (uintptr_t)function.signature}};
		index = index_find(functions, &key);
	}
	if (index != INDEX_MISSING)
		return index;
	function.linkage = profile_text(profile, frame->linkage);
	return triple_store(functions, key, ARRAY_ADD(profile->functions, profile->function_count, function));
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
		struct profile_frame frame = {add_function(profile, module, named), named->line,
		                              profile_text(profile, named->file ? named->file : ""),
		                              named->file};

		ARRAY_ADD(profile->frames, profile->frame_count, frame);
		location.frame_count++;
	}
	return triple_store(profile->index->locations, key,
	                    ARRAY_ADD(profile->locations, profile->location_count, location));
}

bool location_is_named(const struct location *location)
{
	return !location->symbols || location->symbols->quality >= SYMBOLS_NAME;
}

bool location_is_in_libc(const struct profile *profile, const struct location *location)
{
	const char *name = location->module == PROFILE_NONE ? "" : profile->modules[location->module].name;

	return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-2") ||
	       g_str_has_prefix(name, "libpthread") || g_str_has_prefix(name, "libselfprof");
}

/* A place in a function that is in no module. The function's name and file have been through profile_text. */
static uint32_t add_place(struct profile *profile, struct function function, uint32_t line)
{
	GHashTable *places = profile->index->markers;
	struct triple key = {
		{index_pair(line, function.kind), (uintptr_t)function.name, (uintptr_t)function.file}};
	struct triple function_key = key;
	uint32_t index = index_find(places, &key), frame;

	if (index != INDEX_MISSING)
		return index;
	function_key.parts[0] = index_pair(function.line, FUNCTION_KEY | function.kind);
	index = index_find(places, &function_key);
	if (index == INDEX_MISSING) {
		function.label = function.linkage = function.name;
		function.module = PROFILE_NONE;
		index = triple_store(places, function_key,
		                     ARRAY_ADD(profile->functions, profile->function_count, function));
	}
	frame = ARRAY_ADD(
		profile->frames, profile->frame_count,
		(struct profile_frame){index, line, function.file, *function.file ? function.file : NULL});
	return triple_store(places, key,
	                    ARRAY_ADD(profile->locations, profile->location_count,
	                              (struct location){0, PROFILE_NONE, frame, 1, NULL}));
}

uint32_t profile_marker(struct profile *profile, enum function_kind kind, const char *name)
{
	return add_place(profile,
	                 (struct function){.name = profile_text(profile, name),
	                                   .file = profile_text(profile, ""),
	                                   .kind = kind},
	                 0);
}

uint32_t profile_named_location(struct profile *profile, const struct dump *dump,
                                const struct dump_frame *frame)
{
	const struct dump_function *named =
		frame->function == DUMP_NONE ? NULL : &dump->functions[frame->function];
	const char *name = named && *named->name ? named->name : "[unknown]",
		   *file = named ? named->file : "";
	g_autofree char *text = NULL;

	if (frame->kind == SELFPROF_FRAME_PHASE)
		return profile_marker(profile, FUNCTION_PHASE, name);
	if (frame->kind == SELFPROF_FRAME_KERNEL) {
		text = named ? NULL : g_strdup_printf("kernel+0x%" PRIx64, frame->offset);
		return profile_marker(profile, FUNCTION_KERNEL, text ? text : name);
	}
	/* Names such as <module> and main recur in many of a program's files. */
	text = *file ? g_strdup_printf("%s (%s)", name, strrchr(file, '/') ? strrchr(file, '/') + 1 : file)
	             : g_strdup(name);
	return add_place(profile,
	                 (struct function){.name = profile_text(profile, text),
	                                   .file = profile_text(profile, file),
	                                   .line = named ? named->line : 0,
	                                   .kind = FUNCTION_INTERPRETED},
	                 *file ? MIN(frame->offset, UINT32_MAX) : 0);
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

uint32_t profile_event_of(const struct profile *profile, const struct measure *measure)
{
	for (uint32_t event = 0; event < profile->event_count; event++)
		if (profile->events[event].measure == measure)
			return event;
	return PROFILE_NONE;
}

uint32_t profile_wall_event(const struct profile *profile)
{
	for (uint32_t event = 0; event < profile->event_count; event++)
		if (profile->events[event].measure->waits)
			return event;
	return PROFILE_NONE;
}

struct profile_sample profile_placeholder(struct profile *profile, const char *name, uint32_t thread)
{
	uint32_t marker = profile_marker(profile, FUNCTION_PHASE, name);

	return (struct profile_sample){.stack = profile_stack(profile, PROFILE_NONE, marker),
	                               .thread = thread,
	                               .label_set = PROFILE_NONE,
	                               .bits = SELFPROF_SAMPLE_BITS(0, SELFPROF_STATE_BLOCKED)};
}
