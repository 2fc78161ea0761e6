/* The seal's bytes, for its reader and its writer. docs/symbols.md specifies them. */
#ifndef SELFPROF_SYMBOLS_SEAL_LAYOUT_H
#define SELFPROF_SYMBOLS_SEAL_LAYOUT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <zlib.h>

#define SEAL_MAGIC "SPROFSYM"
#define SEAL_VERSION 1
/* After a module's key, for the entries that are its locations' `others`. */
#define OTHERS_MARK "+"
#define MAX_BODY_BYTES (256u << 20)

struct seal_header {
	char magic[8];
	uint32_t checksum; /* CRC-32 of the rest of the seal */
	uint32_t version;
	/* The deflated body that follows holds these, in this order. */
	uint32_t entries, frames, string_bytes;
	uint32_t supplement; /* how many of the seal's last bytes are that; 0 for none */
};

/* Sorted by the module's string, then by offset. Strings are numbered from 1, and 0 is none. */
struct seal_entry {
	uint64_t offset;
	uint32_t before, after; /* offset - start, and end - offset; both 0 where unknown */
	uint32_t module;
	uint16_t quality;
	uint16_t count; /* its frames follow those of the entry before */
};

struct seal_frame {
	uint32_t function, linkage, file, line, decl_file, decl_line;
};

/* The supplement is a stream of its own, so that readers from before it still read the rest. It has the size
 * of its strings, then deflated: one of these for each entry, a signature for each frame, and the strings,
 * whose numbers continue the body's. */
struct entry_supplement {
	uint64_t since_ns;
	uint32_t callee;
	uint32_t reserved;
};

static inline uint32_t checksum_of(const void *bytes, size_t size)
{
	size_t skipped = offsetof(struct seal_header, version);

	return crc32_z(0, (const Bytef *)bytes + skipped, size - skipped);
}

static inline uint64_t body_size(const struct seal_header *header)
{
	return (uint64_t)header->entries * sizeof(struct seal_entry) +
	       (uint64_t)header->frames * sizeof(struct seal_frame) + header->string_bytes;
}

static inline int compare_keys(const char *module, uint64_t offset, const char *other_module,
                               uint64_t other_offset)
{
	int order = module == other_module ? 0 : strcmp(module, other_module);

	return order ? order : (offset > other_offset) - (offset < other_offset);
}

#endif
