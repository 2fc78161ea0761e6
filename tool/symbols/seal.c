/* Reads and writes the seal's bytes. docs/symbols.md specifies them. */
#include "symbols/seal.h"

#include "symbols/elf_file.h"
#include "symbols/names.h"
#include <string.h>
#include <zlib.h>

#define SEAL_MAGIC "SPROFSYM"
#define SEAL_VERSION 1
#define MAX_BODY_BYTES (256u << 20)

struct header {
	char magic[8];
	uint32_t checksum; /* CRC-32 of the rest of the seal */
	uint32_t version;
	/* The deflated body that follows holds these, in this order. */
	uint32_t entries, frames, string_bytes;
	uint32_t reserved;
};

/* Sorted by the module's string, then by offset. Strings are numbered from 1, and 0 is none. */
struct entry {
	uint64_t offset;
	uint32_t before, after; /* offset - start, and end - offset; both 0 where unknown */
	uint32_t module;
	uint16_t quality;
	uint16_t count; /* its frames follow those of the entry before */
};

struct frame {
	uint32_t function, linkage, file, line, decl_file, decl_line;
};

struct string {
	const char *text;
	const char *stored;
};

struct seal {
	struct store *store;
	struct header header;
	char *body;
	const struct entry *entries;
	const struct frame *frames;
	uint32_t *first_frames;
	GArray *strings;
};

static uint32_t checksum_of(const void *bytes, size_t size)
{
	size_t skipped = offsetof(struct header, version);

	return crc32_z(0, (const Bytef *)bytes + skipped, size - skipped);
}

static uint64_t body_size(const struct header *header)
{
	return (uint64_t)header->entries * sizeof(struct entry) +
	       (uint64_t)header->frames * sizeof(struct frame) + header->string_bytes;
}

enum seal_status seal_check(const void *bytes, size_t size)
{
	struct header header;

	if (size < sizeof(header))
		return SEAL_DAMAGED;
	memcpy(&header, bytes, sizeof(header));
	if (memcmp(header.magic, SEAL_MAGIC, sizeof(header.magic)) != 0 ||
	    header.checksum != checksum_of(bytes, size))
		return SEAL_DAMAGED;
	return header.version > SEAL_VERSION ? SEAL_NEWER : SEAL_GOOD;
}

static bool inflate_body(struct seal *seal, const void *bytes, size_t size)
{
	uLongf expected = body_size(&seal->header), got = expected;

	if (expected > MAX_BODY_BYTES || expected / MAX_DEFLATE_RATIO > size)
		return false;
	seal->body = g_try_malloc(expected + 1);
	return seal->body &&
	       uncompress((Bytef *)seal->body, &got, (const Bytef *)bytes + sizeof(struct header),
	                  size - sizeof(struct header)) == Z_OK &&
	       got == expected;
}

static bool split_body(struct seal *seal)
{
	const char *text, *end;

	seal->entries = (const void *)seal->body;
	seal->frames = (const void *)(seal->entries + seal->header.entries);
	text = (const char *)(seal->frames + seal->header.frames);
	end = text + seal->header.string_bytes;
	g_array_set_size(seal->strings, 1);
	while (text < end) {
		struct string string = {.text = text};
		const char *nul = memchr(text, '\0', end - text);

		/* Every string is there for some field, which bounds the table. */
		if (!nul || nul - text > NAME_MAX_BYTES ||
		    seal->strings->len > seal->header.entries + 4ull * seal->header.frames)
			return false;
		g_array_append_val(seal->strings, string);
		text = nul + 1;
	}
	return true;
}

static bool is_sound(struct seal *seal)
{
	uint32_t strings = seal->strings->len;
	uint64_t next = 0;

	seal->first_frames = g_new(uint32_t, seal->header.entries);
	for (uint32_t i = 0; i < seal->header.entries; i++) {
		const struct entry *entry = &seal->entries[i];

		if (!entry->module || entry->module >= strings || entry->quality > SYMBOLS_SOURCE ||
		    !entry->count || entry->count > LOCATION_MAX_FRAMES || entry->before > entry->offset ||
		    entry->after > UINT64_MAX - entry->offset)
			return false;
		seal->first_frames[i] = next;
		next += entry->count;
	}
	for (uint32_t i = 0; i < seal->header.frames; i++) {
		const struct frame *frame = &seal->frames[i];

		if (!frame->function || !frame->linkage || MAX(frame->function, frame->linkage) >= strings ||
		    MAX(frame->file, frame->decl_file) >= strings)
			return false;
	}
	return next == seal->header.frames;
}

struct seal *seal_open(struct store *store, const void *bytes, size_t size, enum seal_status *status)
{
	struct seal *seal;

	*status = seal_check(bytes, size);
	if (*status != SEAL_GOOD)
		return NULL;
	seal = g_new0(struct seal, 1);
	seal->store = store;
	seal->strings = g_array_new(FALSE, TRUE, sizeof(struct string));
	memcpy(&seal->header, bytes, sizeof(seal->header));
	if (inflate_body(seal, bytes, size) && split_body(seal) && is_sound(seal))
		return seal;
	seal_close(seal);
	*status = SEAL_DAMAGED;
	return NULL;
}

void seal_close(struct seal *seal)
{
	if (!seal)
		return;
	g_array_unref(seal->strings);
	g_free(seal->first_frames);
	g_free(seal->body);
	g_free(seal);
}

static const char *stored_string(struct seal *seal, uint32_t number)
{
	struct string *string = &g_array_index(seal->strings, struct string, number);

	if (!string->stored)
		string->stored = store_string(seal->store, string->text);
	return string->stored;
}

static const struct symbols_location *location_of(struct seal *seal, size_t index)
{
	const struct entry *entry = &seal->entries[index];
	const struct frame *frame = &seal->frames[seal->first_frames[index]];
	struct symbols_location *location = store_location(seal->store, entry->quality, entry->count);

	if (entry->after) {
		location->start = entry->offset - entry->before;
		location->end = entry->offset + entry->after;
	}
	for (size_t i = 0; i < entry->count; i++, frame++)
		location->frames[i] = (struct symbols_frame){
			.function = stored_string(seal, frame->function),
			.linkage = stored_string(seal, frame->linkage),
			.file = stored_string(seal, frame->file),
			.line = frame->line,
			.decl_file = stored_string(seal, frame->decl_file),
			.decl_line = frame->decl_line,
		};
	return location;
}

static int compare_keys(const char *module, uint64_t offset, const char *other_module, uint64_t other_offset)
{
	int order = module == other_module ? 0 : strcmp(module, other_module);

	return order ? order : (offset > other_offset) - (offset < other_offset);
}

const struct symbols_location *seal_find(struct seal *seal, const char *module, uint64_t offset,
                                         enum symbols_quality floor)
{
	size_t low = 0, high = seal->header.entries;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct entry *entry = &seal->entries[middle];
		int order = compare_keys(module, offset, stored_string(seal, entry->module), entry->offset);

		if (order == 0)
			return entry->quality > floor ? location_of(seal, middle) : NULL;
		if (order > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

struct addition {
	const char *module;
	uint64_t offset;
	const struct symbols_location *location;
};

struct seal_builder {
	GArray *additions;
	GByteArray *entries, *frames, *strings;
	GHashTable *numbers; /* stored string -> its number */
};

struct seal_builder *seal_builder_new(void)
{
	struct seal_builder *builder = g_new0(struct seal_builder, 1);

	builder->additions = g_array_new(FALSE, FALSE, sizeof(struct addition));
	builder->entries = g_byte_array_new();
	builder->frames = g_byte_array_new();
	builder->strings = g_byte_array_new();
	builder->numbers = g_hash_table_new(NULL, NULL);
	return builder;
}

void seal_builder_add(struct seal_builder *builder, const char *module, uint64_t offset,
                      const struct symbols_location *location)
{
	struct addition addition = {module, offset, location};

	if (location->quality > SYMBOLS_ADDRESS)
		g_array_append_val(builder->additions, addition);
}

static int by_key(const void *left, const void *right)
{
	const struct addition *a = left, *b = right;

	return compare_keys(a->module, a->offset, b->module, b->offset);
}

static uint32_t number_of(struct seal_builder *builder, const char *text)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->numbers, text));

	if (text && !number) {
		number = g_hash_table_size(builder->numbers) + 1;
		g_hash_table_insert(builder->numbers, (void *)text, GUINT_TO_POINTER(number));
		g_byte_array_append(builder->strings, (const guint8 *)text, strlen(text) + 1);
	}
	return number;
}

static void encode(struct seal_builder *builder, const struct addition *addition)
{
	const struct symbols_location *location = addition->location;
	struct entry entry = {
		.offset = addition->offset, .quality = location->quality, .count = location->count};

	entry.module = number_of(builder, addition->module);
	if (location->start <= entry.offset && entry.offset < location->end &&
	    location->end - location->start <= UINT32_MAX) {
		entry.before = entry.offset - location->start;
		entry.after = location->end - entry.offset;
	}
	g_byte_array_append(builder->entries, (const guint8 *)&entry, sizeof(entry));
	for (const struct symbols_frame *from = location->frames; from < location->frames + location->count;
	     from++) {
		struct frame frame = {.line = from->line, .decl_line = from->decl_line};

		frame.function = number_of(builder, from->function);
		frame.linkage = number_of(builder, from->linkage);
		frame.file = number_of(builder, from->file);
		frame.decl_file = number_of(builder, from->decl_file);
		g_byte_array_append(builder->frames, (const guint8 *)&frame, sizeof(frame));
	}
}

static GBytes *pack(struct header *header, const GByteArray *body)
{
	uLongf size = compressBound(body->len);
	Bytef *bytes = g_malloc(sizeof(*header) + size);

	if (compress2(bytes + sizeof(*header), &size, body->data, body->len, Z_BEST_SPEED) != Z_OK) {
		g_free(bytes);
		return NULL;
	}
	size += sizeof(*header);
	memcpy(bytes, header, sizeof(*header));
	header->checksum = checksum_of(bytes, size);
	memcpy(bytes, header, sizeof(*header));
	return g_bytes_new_take(bytes, size);
}

GBytes *seal_builder_finish(struct seal_builder *builder)
{
	struct header header = {.version = SEAL_VERSION};
	GBytes *bytes = NULL;

	memcpy(header.magic, SEAL_MAGIC, sizeof(header.magic));
	g_array_sort(builder->additions, by_key);
	for (size_t i = 0; i < builder->additions->len && body_size(&header) <= MAX_BODY_BYTES; i++) {
		const struct addition *addition = &g_array_index(builder->additions, struct addition, i);

		/* An address's later answer is never worse than its earlier one. */
		if (i + 1 < builder->additions->len && by_key(addition, addition + 1) == 0)
			continue;
		encode(builder, addition);
		header.entries++;
		header.frames += addition->location->count;
		header.string_bytes = builder->strings->len;
	}
	if (body_size(&header) <= MAX_BODY_BYTES) {
		g_byte_array_append(builder->entries, builder->frames->data, builder->frames->len);
		g_byte_array_append(builder->entries, builder->strings->data, builder->strings->len);
		bytes = pack(&header, builder->entries);
	}
	g_array_unref(builder->additions);
	g_byte_array_unref(builder->entries);
	g_byte_array_unref(builder->frames);
	g_byte_array_unref(builder->strings);
	g_hash_table_unref(builder->numbers);
	g_free(builder);
	return bytes;
}
