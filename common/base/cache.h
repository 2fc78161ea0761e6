/* An entry of a lossy table that threads and signal handlers share with no lock.
 *
 * The key is stored mixed with the value, so an entry torn by two writers matches no key. Mixing a
 * salt into the keys empties a table without touching it. */
#ifndef SELFPROF_BASE_CACHE_H
#define SELFPROF_BASE_CACHE_H

#include <stdbool.h>

#include "common/base/util.h"

struct cache_entry {
	uint64_t check, value;
};

static inline uint64_t cache_check(uint64_t key, uint64_t value)
{
	return key ^ value * 0x9e3779b97f4a7c15;
}

/* Values are never 0. Whatever was written before cache_put is visible after cache_get. */
static inline bool cache_get(const struct cache_entry *entry, uint64_t key, uint64_t *value)
{
	*value = load_acquire(entry->value);
	return load_relaxed(entry->check) == cache_check(key, *value) && *value;
}

static inline void cache_put(struct cache_entry *entry, uint64_t key, uint64_t value)
{
	store_relaxed(entry->check, cache_check(key, value));
	store_release(entry->value, value);
}

/* Two entries side by side: a new one goes first, and the one it displaces gets a second chance. */
static inline bool cache_pair_get(const struct cache_entry pair[2], uint64_t key, uint64_t *value)
{
	return likely(cache_get(&pair[0], key, value)) || cache_get(&pair[1], key, value);
}

static inline void cache_pair_put(struct cache_entry pair[2], uint64_t key, uint64_t value)
{
	store_relaxed(pair[1].check, load_relaxed(pair[0].check));
	store_release(pair[1].value, load_acquire(pair[0].value));
	cache_put(&pair[0], key, value);
}

#endif
