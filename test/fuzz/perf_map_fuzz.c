/* Any bytes as a perf map: whatever is found must hold the address and have a name of one line. */
#include "symbols/perf_map.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = g_malloc0(size + 1);
	struct perf_map *map = perf_map_parse(size ? memcpy(text, data, size) : text, size);

	for (int bit = 0; bit < 64; bit++) {
		uint64_t address = UINT64_C(1) << bit;
		struct symtab_match match;

		if (perf_map_find(map, address, &match) && (address < match.start || address >= match.end ||
		                                            !match.name[0] || strchr(match.name, '\n')))
			abort();
	}
	perf_map_free(map);
	return 0;
}
