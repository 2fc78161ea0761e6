/* Reads a seal, trusting nothing in it. */
#include "symbols/seal.h"

#include "symbols/elf_file.h"
#include "symbols/linkage.h"
#include "symbols/seal_layout.h"

struct string {
	const char *text;
	const char *stored;
};

struct seal {
	struct store *store;
	struct seal_header header;
	char *body, *supplement;
	const struct entry_supplement *entry_supplements; /* or NULL */
	const uint32_t *signatures;
	const struct seal_entry *entries;
	const struct seal_frame *frames;
	uint32_t *first_frames;
	GArray *strings;
};

enum seal_status seal_check(const void *bytes, size_t size)
{
	struct seal_header header;

	if (size < sizeof(header))
		return SEAL_DAMAGED;
	memcpy(&header, bytes, sizeof(header));
	if (memcmp(header.magic, SEAL_MAGIC, sizeof(header.magic)) != 0 ||
	    header.checksum != checksum_of(bytes, size))
		return SEAL_DAMAGED;
	return header.version > SEAL_VERSION ? SEAL_NEWER : SEAL_GOOD;
}

static char *inflated(const void *bytes, size_t size, uint64_t expected)
{
	char *result = expected <= MAX_BODY_BYTES && expected / MAX_DEFLATE_RATIO <= size
	                       ? g_try_malloc(expected + 1)
	                       : NULL;
	uLongf got = expected;

	if (result && uncompress((Bytef *)result, &got, bytes, size) == Z_OK && got == expected)
		return result;
	g_free(result);
	return NULL;
}

/* Every string is there for some field, which bounds the table. */
static bool split_strings(struct seal *seal, const char *text, size_t size, uint64_t fields)
{
	for (const char *end = text + size; text < end; fields--) {
		struct string string = {.text = text};
		const char *nul = memchr(text, '\0', end - text);

		if (!nul || nul - text > NAME_MAX_BYTES || !fields)
			return false;
		g_array_append_val(seal->strings, string);
		text = nul + 1;
	}
	return true;
}

static bool read_body(struct seal *seal, const char *bytes, size_t size)
{
	const struct seal_header *header = &seal->header;

	seal->body = inflated(bytes, size, body_size(header));
	if (!seal->body)
		return false;
	seal->entries = (const void *)seal->body;
	seal->frames = (const void *)(seal->entries + header->entries);
	g_array_set_size(seal->strings, 1);
	return split_strings(seal, (const char *)(seal->frames + header->frames), header->string_bytes,
	                     header->entries + 4ull * header->frames);
}

static bool read_supplement(struct seal *seal, const char *bytes, size_t size)
{
	uint64_t entries = seal->header.entries, frames = seal->header.frames;
	uint32_t string_bytes;

	if (size < sizeof(string_bytes))
		return !size;
	memcpy(&string_bytes, bytes, sizeof(string_bytes));
	seal->supplement = inflated(bytes + sizeof(string_bytes), size - sizeof(string_bytes),
	                            entries * sizeof(struct entry_supplement) + frames * sizeof(uint32_t) +
	                                    string_bytes);
	if (!seal->supplement)
		return false;
	seal->entry_supplements = (const void *)seal->supplement;
	seal->signatures = (const void *)(seal->entry_supplements + entries);
	if (!split_strings(seal, (const char *)(seal->signatures + frames), string_bytes, entries + frames))
		return false;
	for (size_t i = 0; i < entries; i++)
		if (seal->entry_supplements[i].callee >= seal->strings->len)
			return false;
	for (size_t i = 0; i < frames; i++)
		if (seal->signatures[i] >= seal->strings->len)
			return false;
	return true;
}

static bool is_sound(struct seal *seal)
{
	uint32_t strings = seal->strings->len;
	uint64_t next = 0;

	seal->first_frames = g_new(uint32_t, seal->header.entries);
	for (uint32_t i = 0; i < seal->header.entries; i++) {
		const struct seal_entry *entry = &seal->entries[i];

		if (!entry->module || entry->module >= strings || entry->quality > SYMBOLS_SOURCE ||
		    !entry->count || entry->count > LOCATION_MAX_FRAMES || entry->before > entry->offset ||
		    entry->after > UINT64_MAX - entry->offset)
			return false;
		seal->first_frames[i] = next;
		next += entry->count;
	}
	for (uint32_t i = 0; i < seal->header.frames; i++) {
		const struct seal_frame *frame = &seal->frames[i];

		if (!frame->function || !frame->linkage || MAX(frame->function, frame->linkage) >= strings ||
		    MAX(frame->file, frame->decl_file) >= strings)
			return false;
	}
	return next == seal->header.frames;
}

struct seal *seal_open(struct store *store, const void *bytes, size_t size, enum seal_status *status)
{
	struct seal *seal;
	const char *body;

	*status = seal_check(bytes, size);
	if (*status != SEAL_GOOD)
		return NULL;
	seal = g_new0(struct seal, 1);
	seal->store = store;
	seal->strings = g_array_new(FALSE, TRUE, sizeof(struct string));
	memcpy(&seal->header, bytes, sizeof(seal->header));
	body = (const char *)bytes + sizeof(seal->header);
	size -= sizeof(seal->header);
	if (seal->header.supplement <= size && read_body(seal, body, size - seal->header.supplement) &&
	    is_sound(seal) &&
	    read_supplement(seal, body + size - seal->header.supplement, seal->header.supplement))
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
	g_free(seal->supplement);
	g_free(seal);
}

static const char *stored_string(struct seal *seal, uint32_t number)
{
	struct string *string = &g_array_index(seal->strings, struct string, number);

	if (!string->stored)
		string->stored = store_string(seal->store, string->text);
	return string->stored;
}

static struct symbols_location *location_of(struct seal *seal, size_t index)
{
	const struct seal_entry *entry = &seal->entries[index];
	const struct seal_frame *frame = &seal->frames[seal->first_frames[index]];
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
			.signature = seal->supplement
		                             ? stored_string(seal, seal->signatures[frame - seal->frames])
		                             : NULL,
		};
	if (seal->supplement) {
		location->since_ns = seal->entry_supplements[index].since_ns;
		location->callee = stored_string(seal, seal->entry_supplements[index].callee);
	}
	return location;
}

static int compare_with_entry(struct seal *seal, const char *module, uint64_t offset, size_t index)
{
	const struct seal_entry *entry = &seal->entries[index];

	return index < seal->header.entries
	               ? compare_keys(module, offset, stored_string(seal, entry->module), entry->offset)
	               : -1;
}

/* The first entry that does not come before the key. */
static size_t place_of(struct seal *seal, const char *module, uint64_t offset)
{
	size_t low = 0, high = seal->header.entries;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_with_entry(seal, module, offset, middle) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct symbols_location *seal_find(struct seal *seal, const char *module, uint64_t offset,
                                         enum symbols_quality floor)
{
	size_t index = place_of(seal, module, offset);
	struct symbols_location *first, *last;
	g_autofree char *others = NULL;

	if (compare_with_entry(seal, module, offset, index) != 0 || seal->entries[index].quality <= floor)
		return NULL;
	first = last = location_of(seal, index);
	if (!seal->supplement)
		return first;
	others = g_strconcat(module, OTHERS_MARK, NULL);
	for (index = place_of(seal, others, offset); compare_with_entry(seal, others, offset, index) == 0;
	     index++) {
		struct symbols_location *next = location_of(seal, index);

		last->others = next;
		last = next;
	}
	return first;
}
