/* Any bytes as a seal's body, after two that count its entries and frames. The header, the checksum and
 * the compression are supplied here, since a fuzzer would never get past them. */
#include "symbols/seal.h"
#include <string.h>
#include <zlib.h>

enum { HEADER_SIZE = 32, CHECKED_FROM = 12, ROW_SIZE = 24 };

static GByteArray *wrap(uint32_t entries, uint32_t frames, const uint8_t *body, size_t size)
{
	uint32_t fields[] = {0, 1, entries, frames, size - (size_t)(entries + frames) * ROW_SIZE, 0},
		 checksum;
	GByteArray *seal = g_byte_array_append(g_byte_array_new(), (const guint8 *)"SPROFSYM", 8);
	uLongf packed = compressBound(size);

	g_byte_array_append(seal, (const guint8 *)fields, sizeof(fields));
	g_byte_array_set_size(seal, HEADER_SIZE + packed);
	compress2(seal->data + HEADER_SIZE, &packed, body, size, Z_NO_COMPRESSION);
	g_byte_array_set_size(seal, HEADER_SIZE + packed);
	checksum = crc32(0, seal->data + CHECKED_FROM, seal->len - CHECKED_FROM);
	memcpy(seal->data + CHECKED_FROM - sizeof(checksum), &checksum, sizeof(checksum));
	return seal;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GByteArray) bytes = size >= 2 ? wrap(data[0], data[1], data + 2, size - 2) : NULL;
	enum seal_status status;
	struct store store;
	struct seal *seal;

	if (!bytes)
		return 0;
	store_init(&store);
	seal = seal_open(&store, bytes->data, bytes->len, &status);
	for (uint64_t offset = 0; seal && offset < 64; offset++) {
		const struct symbols_location *location = seal_find(seal, "jit", offset, SYMBOLS_ADDRESS);

		for (uint32_t i = 0; location && i < location->count; i++)
			if (!location->frames[i].function || !location->frames[i].linkage)
				abort();
	}
	seal_close(seal);
	store_clear(&store);
	return 0;
}
