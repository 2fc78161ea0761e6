/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#include "symbols/perf_map.h"

#include "symbols/ranges.h"
#include <string.h>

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
	size = MIN(size, PERF_MAP_MAX_BYTES);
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
