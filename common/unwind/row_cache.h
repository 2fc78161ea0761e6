/* A lossy table of rows that were dear to work out. Like the rule cache it has no lock: an entry's check
 * covers its key and its whole row, so one that two writers have torn matches nothing. */
#ifndef SELFPROF_UNWIND_ROW_CACHE_H
#define SELFPROF_UNWIND_ROW_CACHE_H

#include "common/unwind/eh_frame.h"

enum row_state {
	ROW_MISSING, /* the code was read, and gave none */
	ROW_EXACT,
	ROW_GUESSED,
	ROW_RECORD, /* the frame pointer leads to the function's own frame record */
};

#define ROW_WORDS ((sizeof(struct cfi_row) + 4 + 7) / 8)
#define ROW_CACHE_SIZE 2048

union cached_row {
	struct {
		struct cfi_row row;
		uint32_t state;
	};
	uint64_t words[ROW_WORDS];
};

struct row_cache {
	struct row_entry {
		uint64_t key, check, words[ROW_WORDS];
		uint32_t put; /* when, by the count below */
	} entries[ROW_CACHE_SIZE];
	uint32_t puts, guesses_recalled;
};

static inline uint64_t row_check(uint64_t check, uint64_t word)
{
	return ((check << 29 | check >> 35) ^ word) * 0x9e3779b97f4a7c15;
}

static inline bool row_entry_get(const struct row_entry *entry, uint64_t key, union cached_row *row)
{
	for (size_t i = 0; i < ROW_WORDS; i++)
		key = row_check(key, row->words[i] = load_relaxed(entry->words[i]));
	return load_relaxed(entry->check) == key;
}

/* Keys are well mixed, and never 0. Each has two places, or two hot rows could push each other out for ever.
 */
static inline bool row_cache_get(const struct row_cache *cache, uint64_t key, union cached_row *row)
{
	size_t first = key % ROW_CACHE_SIZE;

	for (size_t way = 0; way < 2; way++)
		if (load_relaxed(cache->entries[first ^ way].key) == key)
			return row_entry_get(&cache->entries[first ^ way], key, row);
	return false;
}

static inline void row_cache_put(struct row_cache *cache, uint64_t key, const union cached_row *row)
{
	struct row_entry *entry = &cache->entries[key % ROW_CACHE_SIZE],
			 *other = &cache->entries[key % ROW_CACHE_SIZE ^ 1];
	uint32_t now = add_atomic(cache->puts, 1);

	if (load_relaxed(entry->key) != key &&
	    (load_relaxed(other->key) == key ||
	     now - load_relaxed(other->put) > now - load_relaxed(entry->put)))
		entry = other;
	store_relaxed(entry->put, now);
	store_relaxed(entry->key, key);
	for (size_t i = 0; i < ROW_WORDS; i++) {
		store_relaxed(entry->words[i], row->words[i]);
		key = row_check(key, row->words[i]);
	}
	store_relaxed(entry->check, key);
}

#endif
