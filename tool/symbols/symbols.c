/* Chooses, for each address, the best of what the dump's seal, the module's files and the process's
 * perf map say, and remembers it for every dump that shares the module. */
#include "symbols/symbols.h"

#include "symbols/binary.h"
#include "symbols/fetch.h"
#include "symbols/perf_map.h"
#include "symbols/seal.h"
#include <inttypes.h>
#include <string.h>

#define JIT_KEY "jit"

struct answer {
	uint64_t offset; /* first, as the table's key */
	const struct symbols_location *location;
	unsigned generation; /* of the files that were last asked */
};

/* What all modules of one identity share. */
struct build {
	const char *key; /* its name in seals */
	const char *build_id;
	struct binary *binary; /* NULL for JIT code */
	GHashTable *answers;
};

struct symbols {
	struct store store;
	struct locator locator;
	bool names_only;
	GHashTable *builds; /* by stored identity */
	const struct symbols_location *unknown;
	/* The last perf map read. An image's dumps come one after another, and maps can be large. */
	const struct build *map_owner;
	struct perf_map *map;
};

struct symbols_dump {
	struct symbols *symbols;
	struct symbols_dump_info info;
	struct selfprof_dump_header header;
	struct seal *seal;
	bool seal_tried;
	GPtrArray *modules;
};

struct symbols_module {
	struct symbols_dump *dump;
	struct build *build;
	const char *path, *label;
	bool warned;
};

static void build_free(void *pointer)
{
	struct build *build = pointer;

	g_clear_pointer(&build->binary, binary_free);
	g_hash_table_unref(build->answers);
	g_free(build);
}

struct symbols *symbols_new(const struct symbols_options *options)
{
	struct symbols *symbols = g_new0(struct symbols, 1);
	struct store *store = &symbols->store;

	store_init(store);
	symbols->names_only = options && options->names_only;
	symbols->locator.store = store;
	symbols->locator.symfs = options ? g_strdup(options->symfs) : NULL;
	symbols->locator.fetcher = symbols->names_only ? NULL : fetcher_new(store);
	symbols->builds = g_hash_table_new_full(NULL, NULL, NULL, build_free);
	symbols->unknown = store_named(store, SYMBOLS_ADDRESS, store_string(store, "[unknown]"), 0, 0);
	if (symbols->locator.symfs && !g_file_test(symbols->locator.symfs, G_FILE_TEST_IS_DIR))
		store_warn(
			store,
			"--symfs %s is not a folder; name the root of a copy of the profiled machine's files",
			symbols->locator.symfs);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	g_hash_table_unref(symbols->builds);
	perf_map_free(symbols->map);
	fetcher_free(symbols->locator.fetcher);
	g_free(symbols->locator.symfs);
	store_clear(&symbols->store);
	g_free(symbols);
}

struct symbols_dump *symbols_dump_open(struct symbols *symbols, const struct symbols_dump_info *info)
{
	struct symbols_dump *dump = g_new0(struct symbols_dump, 1);

	dump->symbols = symbols;
	dump->header = *info->header;
	dump->info = *info;
	dump->info.header = &dump->header;
	dump->info.path = store_string(&symbols->store, info->path ? info->path : "the dump");
	dump->info.host = store_string(&symbols->store, info->host ? info->host : "");
	dump->modules = g_ptr_array_new_with_free_func(g_free);
	return dump;
}

void symbols_dump_close(struct symbols_dump *dump)
{
	if (!dump)
		return;
	seal_close(dump->seal);
	g_ptr_array_unref(dump->modules);
	g_free(dump);
}

/* Takes `name`. A NULL `identity` is JIT code. */
static struct build *build_named(struct symbols *symbols, char *name, const struct identity *identity)
{
	const char *key = store_take(&symbols->store, name);
	struct build *build = g_hash_table_lookup(symbols->builds, key);

	if (build)
		return build;
	build = g_new0(struct build, 1);
	build->key = identity ? key : store_string(&symbols->store, JIT_KEY);
	build->answers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	if (identity) {
		build->build_id = store_string(&symbols->store, identity->build_id);
		build->binary = binary_new(&symbols->locator, identity, symbols->names_only);
	}
	g_hash_table_insert(symbols->builds, (void *)key, build);
	return build;
}

struct symbols_module *symbols_module(struct symbols_dump *dump, const struct symbols_module_info *info)
{
	struct symbols_module *module = g_new0(struct symbols_module, 1);
	struct symbols *symbols = dump->symbols;
	struct identity identity;
	char *name;

	module->dump = dump;
	g_ptr_array_add(dump->modules, module);
	if (!info) {
		name = g_strdup_printf(JIT_KEY ":%u:%" PRIu64 ":%s", dump->header.pid,
		                       dump->header.image_start_ns, dump->info.host);
		module->build = build_named(symbols, name, NULL);
		return module;
	}
	module->path = store_string(&symbols->store, info->path && info->path[0] ? info->path : "[unknown]");
	module->label = store_take(&symbols->store, g_path_get_basename(module->path));
	identity = (struct identity){.size = info->file_size, .mtime_ns = info->mtime_ns};
	if (info->build_id_size) {
		identity.build_id = hex_string(info->build_id, info->build_id_size);
		name = g_strconcat("id:", identity.build_id, NULL);
	} else {
		name = g_strdup_printf("file:%" PRIu64 ":%" PRIu64 ":%s", info->file_size, info->mtime_ns,
		                       module->path);
	}
	module->build = build_named(symbols, name, &identity);
	g_free(identity.build_id);
	return module;
}

static struct seal *seal_of(struct symbols_dump *dump)
{
	struct store *store = &dump->symbols->store;
	enum seal_status status;

	if (dump->seal_tried || !dump->info.seal || !dump->info.seal_size)
		return dump->seal;
	dump->seal_tried = true;
	dump->seal = seal_open(store, dump->info.seal, dump->info.seal_size, &status);
	if (status == SEAL_NEWER)
		store_warn(store, "%s was sealed by a newer selfprof; upgrade to read the names kept in it",
		           dump->info.path);
	else if (status == SEAL_DAMAGED)
		store_warn(store,
		           "the names kept in %s are damaged and not used; `selfprof seal` renews them",
		           dump->info.path);
	return dump->seal;
}

static void ask_perf_map(struct symbols_module *module, struct answer *answer)
{
	struct symbols *symbols = module->dump->symbols;
	struct symtab_match match;

	if (answer->location)
		return;
	if (symbols->map_owner != module->build) {
		perf_map_free(symbols->map);
		symbols->map = perf_map_open(&symbols->locator, &module->dump->info);
		symbols->map_owner = module->build;
	}
	if (symbols->map && perf_map_find(symbols->map, answer->offset, &match))
		answer->location =
			store_named(&symbols->store, SYMBOLS_NAME, store_string(&symbols->store, match.name),
		                    match.start, match.end);
}

static enum symbols_quality quality_of(const struct answer *answer)
{
	return answer->location ? answer->location->quality : SYMBOLS_ADDRESS;
}

static void warn_of_absence(struct symbols_module *module, enum symbols_quality quality)
{
	const struct absence *absence = binary_absence(module->build->binary);
	struct store *store = &module->dump->symbols->store;

	if (quality == SYMBOLS_ADDRESS && module->path[0] == '[')
		store_warn(
			store,
			"%s, so its functions are not named; run `selfprof seal` where the dump was recorded",
			absence->reason);
	else if (quality == SYMBOLS_ADDRESS)
		store_warn(store, "%s, so its functions are not named; give the profiled file with --symfs",
		           absence->reason);
	else if (quality < SYMBOLS_SOURCE && absence->differs && !module->dump->symbols->names_only)
		store_warn(store,
		           "%s, so it has the names kept in the dump, but no source lines or inlined frames",
		           absence->reason);
	else
		return;
	module->warned = true;
}

static void ask_binary(struct symbols_module *module, struct answer *answer)
{
	struct binary *binary = module->build->binary;
	unsigned generation = binary_open(binary, module->path);

	if (generation != answer->generation) {
		const struct symbols_location *found = binary_lookup(binary, module->label, answer->offset);

		answer->generation = generation;
		if (found && found->quality > quality_of(answer))
			answer->location = found;
	}
	if (!module->warned && !binary_file(binary))
		warn_of_absence(module, quality_of(answer));
}

const struct symbols_location *symbols_lookup(struct symbols_module *module, uint64_t offset)
{
	struct symbols *symbols = module->dump->symbols;
	struct build *build = module->build;
	struct answer *answer = g_hash_table_lookup(build->answers, &offset);
	const struct symbols_location *sealed;

	if (!answer) {
		answer = g_new0(struct answer, 1);
		answer->offset = offset;
		g_hash_table_add(build->answers, answer);
	}
	if (quality_of(answer) < SYMBOLS_SOURCE && seal_of(module->dump) &&
	    (sealed = seal_find(module->dump->seal, build->key, offset, quality_of(answer))))
		answer->location = sealed;
	if (!build->binary) {
		ask_perf_map(module, answer);
		return answer->location ? answer->location : symbols->unknown;
	}
	if (quality_of(answer) < (symbols->names_only ? SYMBOLS_NAME : SYMBOLS_SOURCE))
		ask_binary(module, answer);
	if (!answer->location)
		answer->location =
			store_named(&symbols->store, SYMBOLS_ADDRESS,
		                    binary_address_name(&symbols->store, module->label, offset), 0, 0);
	return answer->location;
}

const char *symbols_module_key(const struct symbols_module *module)
{
	return module->build->key;
}

const char *symbols_warning(const struct symbols *symbols, size_t index)
{
	return index < symbols->store.warnings->len ? symbols->store.warnings->pdata[index] : NULL;
}

const uint8_t *symbols_code(struct symbols_module *module, uint64_t offset, uint64_t size, unsigned *machine)
{
	struct binary *binary = module->build->binary;
	const struct elf_file *file =
		binary && binary_open(binary, module->path) ? binary_file(binary) : NULL;

	if (!file)
		return NULL;
	*machine = file->machine;
	return elf_file_code(file, offset, size);
}

char *symbols_fetch_source(struct symbols_module *module, const char *path)
{
	if (!module->build->build_id || path[0] != '/')
		return NULL;
	return fetcher_get(module->dump->symbols->locator.fetcher, FETCH_SOURCE, module->build->build_id,
	                   path);
}
