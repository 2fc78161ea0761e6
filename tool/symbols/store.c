/* Owns what lookups hand out: strings, locations and warnings. */
#include "symbols/store.h"

#include "symbols/linkage.h"
#include <string.h>

/* A thousand dumps with one trouble each must not bury the report. */
#define MAX_WARNINGS 20

void store_init(struct store *store)
{
	store->strings = g_string_chunk_new(65536);
	store->locations = g_ptr_array_new_with_free_func(g_free);
	store->warnings = g_ptr_array_new();
}

void store_clear(struct store *store)
{
	g_string_chunk_free(store->strings);
	g_ptr_array_unref(store->locations);
	g_ptr_array_unref(store->warnings);
}

const char *store_string(struct store *store, const char *text)
{
	g_autofree char *cut = NULL;

	if (!text)
		return NULL;
	if (strnlen(text, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES)
		cut = g_strndup(text, NAME_MAX_BYTES);
	return g_string_chunk_insert_const(store->strings, cut ? cut : text);
}

const char *store_take(struct store *store, char *text)
{
	const char *stored = store_string(store, text);

	g_free(text);
	return stored;
}

struct symbols_location *store_location(struct store *store, enum symbols_quality quality, uint32_t count)
{
	struct symbols_location *location =
		g_malloc0(sizeof(*location) + count * sizeof(location->frames[0]));

	location->quality = quality;
	location->count = count;
	g_ptr_array_add(store->locations, location);
	return location;
}

struct symbols_location *store_named(struct store *store, enum symbols_quality quality, const char *name,
                                     uint64_t start, uint64_t end)
{
	struct symbols_location *location = store_location(store, quality, 1);

	location->start = start;
	location->end = end;
	location->frames[0].function = location->frames[0].linkage = name;
	return location;
}

void store_warn(struct store *store, const char *format, ...)
{
	const char *warning;
	va_list arguments;

	if (store->warnings->len > MAX_WARNINGS)
		return;
	va_start(arguments, format);
	warning = store_take(store, g_strdup_vprintf(format, arguments));
	va_end(arguments);
	if (g_ptr_array_find(store->warnings, warning, NULL))
		return;
	if (store->warnings->len == MAX_WARNINGS)
		warning = "further warnings about names are left out";
	g_ptr_array_add(store->warnings, (void *)warning);
}
