/* Chooses, for each address, the best of what the dump's seal, the module's files and the process's
 * perf map say, and remembers it for every dump that shares the module. */
#include "symbols/symbols.h"

#include "symbols/binary.h"
#include "symbols/fetch.h"
#include "symbols/jit_names.h"
#include "symbols/kernel_names.h"
#include "symbols/seal.h"
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define JIT_KEY "jit"

struct answer {
	uint64_t offset; /* first, as the table's key */
	const struct symbols_location *location;
	unsigned generation; /* of the files that were last asked */
	bool callee_asked;
};

/* What all modules of one identity share. */
struct build {
	const char *key; /* its name in seals */
	const char *build_id;
	struct binary *binary; /* NULL for JIT code and the kernel */
	bool is_kernel, kernel_tried;
	struct perf_map *kernel;
	GHashTable *answers;
};

struct symbols {
	struct store store;
	struct locator locator;
	bool names_only;
	GHashTable *builds; /* by stored identity */
	const struct symbols_location *unknown;
	/* The last JIT names read. An image's dumps come one after another, and maps can be large. */
	const char *map_owner;
	struct jit_names *map;
};

struct symbols_dump {
	struct symbols *symbols;
	struct symbols_dump_info info;
	struct selfprof_dump_header header;
	struct whereabouts where;
	struct seal *seal;
	bool seal_tried;
	GPtrArray *modules;
};

struct symbols_module {
	struct symbols_dump *dump;
	struct build *build;
	const char *path, *label; /* for generated code, the label stands for the process image */
	bool warned;
};

static void build_free(void *pointer)
{
	struct build *build = pointer;

	g_clear_pointer(&build->binary, binary_free);
	perf_map_free(build->kernel);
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
	symbols->locator.spare_copies = g_ptr_array_new();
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
	jit_names_free(symbols->map);
	g_ptr_array_unref(symbols->locator.spare_copies);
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
	dump->info.directory = store_string(&symbols->store, info->directory);
	dump->info.jitdump = store_string(&symbols->store, info->jitdump);
	dump->where.executable = store_string(&symbols->store, info->executable);
	dump->where.pid = info->live ? info->header->pid : 0;
	dump->where.folder = info->path ? store_take(&symbols->store, g_path_get_dirname(info->path)) : NULL;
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
static struct build *build_named(struct symbols *symbols, char *name, const struct build_identity *identity)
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
	struct build_identity identity;
	char *name;

	module->dump = dump;
	g_ptr_array_add(dump->modules, module);
	if (!info) {
		name = g_strdup_printf(JIT_KEY ":%u:%" PRIu64 ":%s", dump->header.pid,
		                       dump->header.image_start_ns, dump->info.host);
		module->label = store_take(&symbols->store, name);
		/* An earlier dump's seal knows nothing of the code that came after it. */
		module->build = build_named(
			symbols, g_strdup_printf("%s:%u", module->label, dump->header.sequence), NULL);
		return module;
	}
	module->path = store_string(&symbols->store, info->path && info->path[0] ? info->path : "[unknown]");
	module->label = store_take(&symbols->store, g_path_get_basename(module->path));
	identity = (struct build_identity){.size = info->file_size, .mtime_ns = info->mtime_ns};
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

struct symbols_module *symbols_kernel(struct symbols_dump *dump, const uint8_t *boot_id, size_t size)
{
	struct symbols_module *module = g_new0(struct symbols_module, 1);
	struct store *store = &dump->symbols->store;
	const char *id = store_take(store, hex_string(boot_id, size));

	g_ptr_array_add(dump->modules, module);
	module->dump = dump;
	module->build = build_named(dump->symbols, g_strconcat("kernel:", id, NULL), NULL);
	module->build->key = store_take(store, g_strconcat("kernel:", id, NULL));
	module->build->build_id = id;
	module->build->is_kernel = true;
	return module;
}

static void ask_kernel(struct symbols_module *module, struct answer *answer)
{
	struct store *store = &module->dump->symbols->store;
	struct build *build = module->build;
	struct symtab_match match;
	const char *why_not;

	if (answer->location)
		return;
	if (!build->kernel_tried && !(build->kernel = kernel_names_read(build->build_id, &why_not)))
		store_warn(store, "the kernel's frames are not named: %s", why_not);
	build->kernel_tried = true;
	if (build->kernel && perf_map_find(build->kernel, answer->offset, &match))
		answer->location = store_named(store, SYMBOLS_NAME, store_string(store, match.name), 0, 0);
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

static void ask_runtime(struct symbols_module *module, struct answer *answer)
{
	struct symbols *symbols = module->dump->symbols;

	if (answer->location)
		return;
	if (symbols->map_owner != module->label) {
		jit_names_free(symbols->map);
		symbols->map = jit_names_open(&symbols->locator, &module->dump->info);
		symbols->map_owner = module->label;
	}
	answer->location = jit_names_find(symbols->map, answer->offset);
}

static enum symbols_quality quality_of(const struct answer *answer)
{
	return answer->location ? answer->location->quality : SYMBOLS_ADDRESS;
}

static void warn_of_absence(struct symbols_module *module, enum symbols_quality quality)
{
	const struct absence *absence = binary_absence(module->build->binary);
	struct store *store = &module->dump->symbols->store;

	if (binary_file(module->build->binary))
		store_warn(
			store,
			"%s was deleted or replaced while it ran, so only its exported functions are named; give the profiled file with --symfs",
			module->path);
	else if (quality == SYMBOLS_ADDRESS && module->path[0] == '[')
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
	unsigned generation = binary_open(binary, module->path, &module->dump->where);

	if (generation != answer->generation) {
		const struct symbols_location *found = binary_lookup(binary, module->label, answer->offset);

		answer->generation = generation;
		/* A name may come with lines, where the rest of its debug data is missing. */
		if (found && (found->quality > quality_of(answer) ||
		              (found->quality == quality_of(answer) && found->frames[0].file)))
			answer->location = found;
	}
	if (!module->warned &&
	    (!binary_file(binary) || (binary_is_from_memory(binary) && quality_of(answer) < SYMBOLS_NAME)))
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
		(build->is_kernel ? ask_kernel : ask_runtime)(module, answer);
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

const struct symbols_location *symbols_variable(struct symbols_module *module, uint64_t offset)
{
	struct store *store = &module->dump->symbols->store;
	struct binary *binary = module->build->binary;
	struct seal *seal = seal_of(module->dump);
	const struct symbols_location *sealed =
		seal ? seal_find(seal, module->build->key, offset, SYMBOLS_ADDRESS) : NULL;
	const char *name;

	if (sealed)
		return sealed;
	name = binary_open(binary, module->path, &module->dump->where) ? binary_variable(binary, offset)
	                                                               : NULL;
	return store_named(store, name ? SYMBOLS_NAME : SYMBOLS_ADDRESS,
	                   name ? name : binary_address_name(store, module->label, offset), 0, 0);
}

static const char *callee_at(struct symbols_module *module, uint64_t offset)
{
	struct symbols_location *location = (struct symbols_location *)symbols_lookup(module, offset);
	struct answer *answer = g_hash_table_lookup(module->build->answers, &offset);
	struct binary *binary = module->build->binary;
	const struct symbols_location *sealed;

	/* The location may be from the seal of another dump, which had no need of this. */
	if (!location->callee && seal_of(module->dump) &&
	    (sealed = seal_find(module->dump->seal, module->build->key, offset, SYMBOLS_ADDRESS)))
		location->callee = sealed->callee;
	if (!location->callee && binary && !answer->callee_asked && location->quality == SYMBOLS_SOURCE &&
	    binary_open(binary, module->path, &module->dump->where)) {
		answer->callee_asked = true;
		location->callee = binary_callee(binary, offset);
	}
	return location->callee;
}

/* By linkage name; or by plain name, which is all that DWARF has for some. Only one may have it. */
static const struct symbols_location *twin_named(const struct symbols_location *location, const char *callee)
{
	const struct symbols_location *found[2] = {0};
	unsigned counts[2] = {0};

	for (const struct symbols_location *twin = location->others; twin; twin = twin->others) {
		const struct symbols_frame *real = &twin->frames[twin->count - 1];
		bool loosely = real->linkage != callee;

		if (!loosely || real->function == callee) {
			found[loosely] = twin;
			counts[loosely]++;
		}
	}
	return counts[0] == 1 ? found[0] : !counts[0] && counts[1] == 1 ? found[1] : location;
}

const struct symbols_location *symbols_choose(const struct symbols_location *location,
                                              struct symbols_module *caller, uint64_t caller_offset,
                                              uint64_t time_ns)
{
	if (location->others && !location->others->since_ns)
		return caller ? twin_named(location, callee_at(caller, caller_offset)) : location;
	while (location->others && location->others->since_ns <= time_ns)
		location = location->others;
	return location;
}

void symbols_delete_spare_copies(struct symbols *symbols)
{
	for (guint i = 0; i < symbols->locator.spare_copies->len; i++) {
		const char *copy = symbols->locator.spare_copies->pdata[i];
		g_autofree char *folder = g_path_get_dirname(copy);
		g_autofree char *ledger = g_build_filename(folder, ".kept", NULL);

		/* The library's count of the room that copies have taken. */
		if (unlink(copy) == 0)
			unlink(ledger);
	}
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
	const struct elf_file *file = binary && binary_open(binary, module->path, &module->dump->where)
	                                      ? binary_file(binary)
	                                      : NULL;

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
