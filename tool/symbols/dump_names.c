/* Hands a dump's process, modules and frames to symbols.h, each when it is first needed. */
#include "symbols/dump_names.h"

#include <string.h>

struct dump_names {
	const struct dump *dump;
	struct symbols_dump *symbols;
	struct symbols_module **modules; /* the last is for code in no file */
	struct symbols_module *kernel;
};

struct dump_names *dump_names_open(struct symbols *symbols, const struct dump *dump)
{
	struct dump_names *names = g_new(struct dump_names, 1);
	g_autofree char *program =
		g_build_filename(dump->process.executable[0] == '/' ? "" : dump->process.directory,
	                         dump->process.executable, NULL);
	struct symbols_dump_info info = {
		.header = &dump->header,
		.path = dump->path,
		.host = dump->process.host,
		.uid = dump->process.uid,
		.seal = dump->seal,
		.seal_size = dump->seal_size,
		.live = dump->live || dump->header.state == SELFPROF_DUMP_SNAPSHOT ||
	                dump->header.state == SELFPROF_DUMP_DETACHED,
		.executable = program,
		.directory = dump->process.directory,
	};
	g_autofree char *own = g_strdup_printf("/jit-%u.dump", dump->header.pid);

	/* A forked child also has its parent's. */
	for (size_t i = 0; i < dump->module_count; i++)
		if (dump->modules[i].role == SELFPROF_MODULE_JITDUMP &&
		    (!info.jitdump || g_str_has_suffix(dump->modules[i].path, own)))
			info.jitdump = dump->modules[i].path;
	*names = (struct dump_names){dump, symbols_dump_open(symbols, &info),
	                             g_new0(struct symbols_module *, dump->module_count + 1), NULL};
	for (size_t i = 0; i < dump->module_count; i++)
		if (dump->modules[i].role == SELFPROF_MODULE_KERNEL)
			names->kernel = symbols_kernel(names->symbols, dump->modules[i].build_id,
			                               dump->modules[i].build_id_size);
	return names;
}

void dump_names_close(struct dump_names *names)
{
	symbols_dump_close(names->symbols);
	g_free(names->modules);
	g_free(names);
}

struct symbols_module *dump_names_module(struct dump_names *names, const struct dump_frame *frame)
{
	struct symbols_module **known = &names->modules[MIN(frame->module, names->dump->module_count)];
	const struct dump_module *module;

	if (*known)
		return *known;
	if (frame->module == DUMP_NONE)
		return *known = symbols_module(names->symbols, NULL);
	module = &names->dump->modules[frame->module];
	return *known = symbols_module(names->symbols,
	                               &(struct symbols_module_info){module->path, module->build_id,
	                                                             module->build_id_size, module->file_size,
	                                                             module->mtime_ns});
}

struct symbols_module *dump_names_kernel(const struct dump_names *names)
{
	return names->kernel;
}

struct symbols_module *dump_names_module_at(struct dump_names *names, uint64_t address, uint64_t *offset)
{
	const struct dump_module *modules = names->dump->modules;
	uint32_t found = DUMP_NONE;

	for (uint32_t i = 0; i < names->dump->module_count; i++) {
		if (modules[i].role != SELFPROF_MODULE_LOADED || address < modules[i].start ||
		    address >= modules[i].end)
			continue;
		/* Of two libraries that were there in turn, neither can be believed. */
		if (found != DUMP_NONE && (modules[i].bias != modules[found].bias ||
		                           strcmp(modules[i].path, modules[found].path) != 0))
			return NULL;
		found = i;
	}
	if (found == DUMP_NONE)
		return NULL;
	*offset = address - modules[found].bias;
	return dump_names_module(names, &(struct dump_frame){.module = found});
}

const struct symbols_location *dump_names_find(struct dump_names *names, const struct dump_frame *frame,
                                               uint64_t time_ns, bool *timed)
{
	const struct symbols_location *location =
		symbols_lookup(dump_names_module(names, frame), frame->offset);
	const struct dump_frame *caller =
		frame->caller == DUMP_NONE ? NULL : &names->dump->frames[frame->caller];

	if (!location->others)
		return location;
	*timed |= location->others->since_ns != 0;
	if (!caller || caller->kind != SELFPROF_FRAME_NATIVE)
		return symbols_choose(location, NULL, 0, time_ns);
	return symbols_choose(location, dump_names_module(names, caller), caller->offset, time_ns);
}
