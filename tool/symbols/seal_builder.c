/* Writes a seal. */
#include "symbols/seal.h"
#include "symbols/seal_layout.h"

struct addition {
	const char *module;
	uint64_t offset;
	const struct symbols_location *location;
};

struct string_table {
	GByteArray *bytes;
	GHashTable *numbers; /* stored string -> its number */
	uint32_t count;      /* of the numbers given out, here or before */
};

struct seal_builder {
	GArray *additions;
	GStringChunk *keys;
};

struct seal_builder *seal_builder_new(void)
{
	struct seal_builder *builder = g_new0(struct seal_builder, 1);

	builder->additions = g_array_new(FALSE, FALSE, sizeof(struct addition));
	builder->keys = g_string_chunk_new(256);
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

/* Each address once, and then its others. */
static GArray *list_entries(struct seal_builder *builder)
{
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct addition));

	g_array_sort(builder->additions, by_key);
	for (size_t i = 0; i < builder->additions->len; i++) {
		const struct addition *addition = &g_array_index(builder->additions, struct addition, i);
		struct addition entry = *addition;
		g_autofree char *others = NULL;

		/* An address's later answer is never worse than its earlier one. */
		if (i + 1 < builder->additions->len && by_key(addition, addition + 1) == 0)
			continue;
		g_array_append_val(entries, entry);
		if (!entry.location->others)
			continue;
		others = g_strconcat(entry.module, OTHERS_MARK, NULL);
		entry.module = g_string_chunk_insert_const(builder->keys, others);
		while ((entry.location = entry.location->others))
			g_array_append_val(entries, entry);
	}
	g_array_sort(entries, by_key); /* which is stable */
	return entries;
}

static uint32_t number_of(struct string_table *strings, const char *text)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(strings->numbers, text));

	if (text && !number && strings->bytes->len <= MAX_BODY_BYTES) {
		number = ++strings->count;
		g_hash_table_insert(strings->numbers, (void *)text, GUINT_TO_POINTER(number));
		g_byte_array_append(strings->bytes, (const guint8 *)text, strlen(text) + 1);
	}
	return number;
}

static void encode(const struct addition *addition, struct string_table *strings, GByteArray *entries,
                   GByteArray *frames)
{
	const struct symbols_location *location = addition->location;
	struct seal_entry entry = {
		.offset = addition->offset, .quality = location->quality, .count = location->count};

	entry.module = number_of(strings, addition->module);
	if (location->start <= entry.offset && entry.offset < location->end &&
	    location->end - location->start <= UINT32_MAX) {
		entry.before = entry.offset - location->start;
		entry.after = location->end - entry.offset;
	}
	g_byte_array_append(entries, (const guint8 *)&entry, sizeof(entry));
	for (const struct symbols_frame *from = location->frames; from < location->frames + location->count;
	     from++) {
		struct seal_frame frame = {.line = from->line, .decl_line = from->decl_line};

		frame.function = number_of(strings, from->function);
		frame.linkage = number_of(strings, from->linkage);
		frame.file = number_of(strings, from->file);
		frame.decl_file = number_of(strings, from->decl_file);
		g_byte_array_append(frames, (const guint8 *)&frame, sizeof(frame));
	}
}

/* Returns whether there was anything to say. */
static bool encode_supplement(const struct symbols_location *location, struct string_table *strings,
                              GByteArray *entries, GByteArray *frames)
{
	struct entry_supplement entry = {.since_ns = location->since_ns,
	                                 .callee = number_of(strings, location->callee)};
	bool needed = location->others || location->callee;

	g_byte_array_append(entries, (const guint8 *)&entry, sizeof(entry));
	for (uint32_t i = 0; i < location->count; i++) {
		uint32_t signature = number_of(strings, location->frames[i].signature);

		needed |= signature != 0;
		g_byte_array_append(frames, (const guint8 *)&signature, sizeof(signature));
	}
	return needed;
}

/* Appends the three, deflated, to the seal, and empties them. */
static bool pack(GByteArray *seal, GByteArray *entries, GByteArray *frames, GByteArray *strings)
{
	size_t before = seal->len;
	uLongf size;

	if ((uint64_t)entries->len + frames->len + strings->len > MAX_BODY_BYTES)
		return false;
	g_byte_array_append(g_byte_array_append(entries, frames->data, frames->len), strings->data,
	                    strings->len);
	size = compressBound(entries->len);
	g_byte_array_set_size(seal, before + size);
	if (compress2(seal->data + before, &size, entries->data, entries->len, Z_BEST_SPEED) != Z_OK)
		return false;
	g_byte_array_set_size(seal, before + size);
	entries->len = frames->len = strings->len = 0;
	return true;
}

static GBytes *encode_all(const GArray *list, struct string_table *strings)
{
	struct seal_header header = {.version = SEAL_VERSION, .entries = list->len};
	g_autoptr(GByteArray) seal = g_byte_array_set_size(g_byte_array_new(), sizeof(header));
	g_autoptr(GByteArray) entries = g_byte_array_new();
	g_autoptr(GByteArray) frames = g_byte_array_new();
	bool supplemented = false;

	for (size_t i = 0; i < list->len && entries->len + frames->len <= MAX_BODY_BYTES; i++)
		encode(&g_array_index(list, struct addition, i), strings, entries, frames);
	header.frames = frames->len / sizeof(struct seal_frame);
	header.string_bytes = strings->bytes->len;
	if (!pack(seal, entries, frames, strings->bytes))
		return NULL;
	for (size_t i = 0; i < list->len; i++)
		supplemented |= encode_supplement(g_array_index(list, struct addition, i).location, strings,
		                                  entries, frames);
	if (supplemented) {
		uint32_t start = seal->len, string_bytes = strings->bytes->len;

		g_byte_array_append(seal, (const guint8 *)&string_bytes, sizeof(string_bytes));
		if (!pack(seal, entries, frames, strings->bytes))
			return NULL;
		header.supplement = seal->len - start;
	}
	memcpy(header.magic, SEAL_MAGIC, sizeof(header.magic));
	memcpy(seal->data, &header, sizeof(header));
	header.checksum = checksum_of(seal->data, seal->len);
	memcpy(seal->data, &header, sizeof(header));
	return g_byte_array_free_to_bytes(g_steal_pointer(&seal));
}

GBytes *seal_builder_finish(struct seal_builder *builder)
{
	g_autoptr(GArray) list = list_entries(builder);
	struct string_table strings = {g_byte_array_new(), g_hash_table_new(NULL, NULL), 0};
	GBytes *bytes = encode_all(list, &strings);

	g_byte_array_unref(strings.bytes);
	g_hash_table_unref(strings.numbers);
	g_array_unref(builder->additions);
	g_string_chunk_free(builder->keys);
	g_free(builder);
	return bytes;
}
