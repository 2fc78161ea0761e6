/* Any bytes as a jitdump's records: whatever is found must hold the address and have a name. */
#include "symbols/jitdump.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header)};
	const struct selfprof_dump_header process = {.pid = 1, .flags = size % 2 ? SELFPROF_DUMP_FORKED : 0};
	g_autofree uint8_t *bytes = memcpy(g_malloc(sizeof(header) + size), header, sizeof(header));
	struct jitdump *jit;
	struct store store;

	if (size)
		memcpy(bytes + sizeof(header), data, size);
	jit = jitdump_parse(bytes, sizeof(header) + size, &process);
	store_init(&store);
	for (int bit = 0; bit < 64; bit++) {
		uint64_t address = UINT64_C(1) << bit;

		for (const struct symbols_location *at = jitdump_find(jit, &store, address); at;
		     at = at->others)
			if (address < at->start || address >= at->end || !at->frames[0].function[0] ||
			    (at->others && !at->others->since_ns))
				abort();
	}
	store_clear(&store);
	jitdump_free(jit);
	return 0;
}
