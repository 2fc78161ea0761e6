/* Finds the jitdump and the perf map of a dump's process, and makes sure that they are that process's. */
#include "symbols/jit_names.h"

#include "symbols/jitdump.h"
#include "symbols/perf_map.h"
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000ull
/* File times are coarse, and a runtime may write its map from an exit handler that runs after ours. */
#define SLACK_BEFORE_NS NS_PER_SECOND
#define SLACK_AFTER_NS (10 * NS_PER_SECOND)

struct jit_names {
	struct store *store;
	struct perf_map *map;
	struct jitdump *jit;
	void *jit_bytes;
	size_t jit_size;
};

/* These files outlive their processes, process ids come round again, and anyone can write to /tmp. */
static const char *objection(const struct stat *status, const struct symbols_dump_info *dump, bool inherited)
{
	const struct selfprof_dump_header *header = dump->header;
	uint64_t written = (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
	uint64_t to_realtime = header->start_realtime_ns - header->start_ns;

	if (status->st_uid != dump->uid && status->st_uid != 0 && status->st_uid != geteuid())
		return "belongs to another user";
	if (written + SLACK_BEFORE_NS <
	    (inherited ? header->run_start_ns : header->image_start_ns) + to_realtime)
		return "is older than the profiled process";
	if (!inherited && header->state == SELFPROF_DUMP_EXITED &&
	    written > header->last_ns + to_realtime + SLACK_AFTER_NS)
		return "was written after the profiled process ended";
	return NULL;
}

static bool ran_here(const struct symbols_dump_info *dump)
{
	struct utsname system;

	return !dump->host || !dump->host[0] ||
	       (uname(&system) == 0 && strcmp(system.nodename, dump->host) == 0);
}

/* A copy under --symfs has lost its owner and its time, and the user vouches for it. */
static char *believed_path(struct jit_names *names, const struct locator *locator,
                           const struct symbols_dump_info *dump, const char *path, bool inherited)
{
	g_autofree char *copy = locator->symfs ? g_build_filename(locator->symfs, path, NULL) : NULL;
	struct stat status;
	const char *reason;
	int fd;

	if (copy && g_file_test(copy, G_FILE_TEST_IS_REGULAR))
		return g_steal_pointer(&copy);
	if (!ran_here(dump))
		return NULL;
	fd = regular_file_open(path, &status);
	if (fd < 0 && (errno == ENOENT || errno == ENODATA || errno == ENOTDIR))
		return NULL;
	if (fd < 0) {
		store_warn(names->store, "%s cannot be read (%s), so JIT code is not named", path,
		           regular_file_error(errno));
	} else {
		close(fd);
		reason = objection(&status, dump, inherited);
		if (!reason)
			return g_strdup(path);
		store_warn(
			names->store,
			"%s %s and is not used; if it is the right file, copy it to DIR%s and give --symfs DIR",
			path, reason, path);
	}
	return NULL;
}

static void open_map(struct jit_names *names, const struct locator *locator,
                     const struct symbols_dump_info *dump)
{
	g_autofree char *usual = g_strdup_printf("/tmp/perf-%u.map", dump->header->pid);
	g_autofree char *path = believed_path(names, locator, dump, usual, false);
	struct stat status;
	size_t size;
	char *text = path ? regular_file_read(path, PERF_MAP_MAX_BYTES, &size, &status) : NULL;

	if (text)
		names->map = perf_map_parse(text, size);
	else if (path && errno != ENODATA)
		store_warn(names->store, "%s cannot be read (%s), so JIT code is not named", path,
		           regular_file_error(errno));
}

static void open_jitdump(struct jit_names *names, const struct locator *locator,
                         const struct symbols_dump_info *dump, const char *named, bool inherited)
{
	g_autofree char *path =
		names->jit_bytes ? NULL : believed_path(names, locator, dump, named, inherited);
	struct stat status;
	int fd = path ? regular_file_open(path, &status) : -1;
	void *bytes;

	if (fd < 0)
		return;
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (bytes == MAP_FAILED)
		return;
	names->jit_bytes = bytes;
	names->jit_size = status.st_size;
	names->jit = jitdump_parse(bytes, status.st_size, dump->header);
	if (!names->jit)
		store_warn(names->store, "%s is not a jitdump file, so JIT code is not named from it", path);
}

struct jit_names *jit_names_open(struct locator *locator, const struct symbols_dump_info *dump)
{
	struct jit_names *names = g_new0(struct jit_names, 1);
	g_autofree char *name = g_strdup_printf("/jit-%u.dump", dump->header->pid);
	const char *const folders[] = {dump->directory, "/tmp"};

	names->store = locator->store;
	open_map(names, locator, dump);
	if (dump->jitdump)
		open_jitdump(names, locator, dump, dump->jitdump, !g_str_has_suffix(dump->jitdump, name));
	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *path = g_strconcat(folders[i] ? folders[i] : "", name, NULL);

		if (folders[i] && folders[i][0] == '/')
			open_jitdump(names, locator, dump, path, false);
	}
	return names;
}

void jit_names_free(struct jit_names *names)
{
	if (!names)
		return;
	perf_map_free(names->map);
	jitdump_free(names->jit);
	if (names->jit_bytes)
		munmap(names->jit_bytes, names->jit_size);
	g_free(names);
}

const struct symbols_location *jit_names_find(struct jit_names *names, uint64_t address)
{
	const struct symbols_location *location =
		names->jit ? jitdump_find(names->jit, names->store, address) : NULL;
	struct symtab_match match;

	if (location || !names->map || !perf_map_find(names->map, address, &match))
		return location;
	return store_named(names->store, SYMBOLS_NAME, store_string(names->store, match.name), match.start,
	                   match.end);
}
