/* Two small conveniences over GLib: plain arrays that grow, and maps from a number to an index. */
#ifndef SELFPROF_TOOL_CONTAINERS_H
#define SELFPROF_TOOL_CONTAINERS_H

#include <glib.h>
#include <stdint.h>

/* The capacity is implied: the count, rounded up to a power of two. */
static inline void *array_make_room(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : g_realloc_n(array, count ? count * 2 : 1, size);
}

/* Appends a value, and gives its index. The array may move before the value is computed. */
#define ARRAY_ADD(array, count, ...) \
	((array) = array_make_room(array, count, sizeof(*(array))), (array)[count] = (__VA_ARGS__), (count)++)

#define INDEX_MISSING UINT32_MAX

G_STATIC_ASSERT(sizeof(gpointer) == sizeof(uint64_t));

static inline guint index_map_hash(gconstpointer key)
{
	return (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static inline GHashTable *index_map_new(void)
{
	return g_hash_table_new(index_map_hash, NULL);
}

static inline uint64_t index_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* INDEX_MISSING if the key is not there. These two also serve tables keyed by strings or structs. */
static inline uint32_t index_find(GHashTable *table, const void *key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table, key)) - 1;
}

static inline uint32_t index_store(GHashTable *table, const void *key, uint32_t index)
{
	g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(index + 1));
	return index;
}

static inline uint32_t index_map_get(GHashTable *map, uint64_t key)
{
	return index_find(map, (void *)(uintptr_t)key);
}

static inline uint32_t index_map_put(GHashTable *map, uint64_t key, uint32_t index)
{
	return index_store(map, (void *)(uintptr_t)key, index);
}

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t subtract_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

#endif
