/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#include "symbols/perf_map.h"

#include "symbols/ranges.h"
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define MAX_MAP_BYTES (1u << 30)
#define NS_PER_SECOND 1000000000ull
/* File times are coarse, and a runtime may write its map from an exit handler that runs after ours. */
#define SLACK_BEFORE_NS NS_PER_SECOND
#define SLACK_AFTER_NS (10 * NS_PER_SECOND)

struct perf_map {
	char *text;
	GArray *ranges; /* whose ranks and values are the offsets of their names in `text` */
};

/* A hexadecimal number and the blanks after it. */
static bool take_number(char **cursor, uint64_t *number)
{
	char *at = *cursor + strspn(*cursor, " \t"), *digits;

	if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
		at += 2;
	for (digits = at, *number = 0; g_ascii_isxdigit(*at); at++) {
		if (*number >> 60)
			return false;
		*number = *number << 4 | g_ascii_xdigit_value(*at);
	}
	*cursor = at + strspn(at, " \t");
	return at > digits && *cursor > at;
}

struct perf_map *perf_map_parse(char *text, size_t size)
{
	struct perf_map *map = g_new0(struct perf_map, 1);

	map->text = text;
	map->ranges = ranges_new();
	size = MIN(size, MAX_MAP_BYTES);
	for (char *line = text, *end; line < text + size; line = end + 1) {
		uint64_t start, length;

		end = memchr(line, '\n', text + size - line);
		if (!end)
			end = text + size;
		*end = '\0';
		if (end > line && end[-1] == '\r')
			end[-1] = '\0';
		if (take_number(&line, &start) && take_number(&line, &length) && *line)
			ranges_add(map->ranges, start, start + length, line - text, line - text);
	}
	ranges_sort(map->ranges);
	return map;
}

/* Maps outlive their processes, process ids come round again, and anyone can write to /tmp. */
static const char *objection(const struct stat *status, const struct symbols_dump_info *dump)
{
	const struct selfprof_dump_header *header = dump->header;
	uint64_t written = (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
	uint64_t to_realtime = header->start_realtime_ns - header->start_ns;

	if (status->st_uid != dump->uid && status->st_uid != 0 && status->st_uid != geteuid())
		return "belongs to another user";
	if (written + SLACK_BEFORE_NS < header->image_start_ns + to_realtime)
		return "is older than the profiled process";
	if (header->state == SELFPROF_DUMP_EXITED && written > header->last_ns + to_realtime + SLACK_AFTER_NS)
		return "was written after the profiled process ended";
	return NULL;
}

static bool ran_here(const struct symbols_dump_info *dump)
{
	struct utsname system;

	return !dump->host || !dump->host[0] ||
	       (uname(&system) == 0 && strcmp(system.nodename, dump->host) == 0);
}

struct perf_map *perf_map_open(struct locator *locator, const struct symbols_dump_info *dump)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%u.map", dump->header->pid);
	struct stat status;
	const char *reason;
	size_t size;
	char *text;

	/* A copy has lost its owner and its time, and the user vouches for it. */
	if (locator->symfs) {
		g_autofree char *copy = g_build_filename(locator->symfs, path, NULL);

		text = regular_file_read(copy, MAX_MAP_BYTES, &size, &status);
		if (text)
			return perf_map_parse(text, size);
	}
	if (!ran_here(dump))
		return NULL;
	text = regular_file_read(path, MAX_MAP_BYTES, &size, &status);
	if (!text) {
		if (errno != ENOENT && errno != ENODATA)
			store_warn(locator->store, "%s cannot be read (%s), so JIT code is not named", path,
			           regular_file_error(errno));
		return NULL;
	}
	reason = objection(&status, dump);
	if (!reason)
		return perf_map_parse(text, size);
	store_warn(locator->store,
	           "%s %s and is not used; if it is the right map, copy it to DIR/tmp and give --symfs DIR",
	           path, reason);
	g_free(text);
	return NULL;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	g_array_unref(map->ranges);
	g_free(map->text);
	g_free(map);
}

bool perf_map_find(const struct perf_map *map, uint64_t address, struct symtab_match *match)
{
	const struct range *range = ranges_find(map->ranges, address);

	if (range)
		*match = (struct symtab_match){map->text + range->value, range->start, range->end};
	return range != NULL;
}
