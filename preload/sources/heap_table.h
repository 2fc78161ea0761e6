/* The sampled blocks that have not been freed. But for the filter, all of it is under the heap's lock. */
#ifndef SELFPROF_SOURCES_HEAP_TABLE_H
#define SELFPROF_SOURCES_HEAP_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "common/base/util.h"

struct tracked_block {
	uintptr_t address; /* 0 where the slot is free */
	uint64_t born_ns;
};

/* What it takes to state a block later. All zero for one that will never need that. */
struct block_details {
	uint64_t size, weight;
	uint32_t origin; /* see heap_origins.h */
	pid_t tid;
	bool is_unstated; /* no dump has it */
};

/* Counts of the blocks at each hash of an address. The first is small enough to stay in the cache, and has
 * neighbours side by side; the second keeps a large heap from sending most frees to the table. */
#define NEAR_FILTER_BITS 15
#define FAR_FILTER_BITS 20
extern __attribute__((visibility("hidden"))) struct heap_filter {
	uint8_t near[1 << NEAR_FILTER_BITS], far[1 << FAR_FILTER_BITS];
	bool passes_all;
} heap_filter;

static inline uint8_t *heap_near_count(uintptr_t address)
{
	return &heap_filter.near[(address >> 4 ^ address >> 20) % sizeof heap_filter.near];
}

static inline uint8_t *heap_far_count(uintptr_t address)
{
	return &heap_filter.far[address * 0x9e3779b97f4a7c15 >> (64 - FAR_FILTER_BITS)];
}

static inline bool heap_may_track(const void *block)
{
	return unlikely(load_relaxed(*heap_near_count((uintptr_t)block))) &&
	       (heap_filter.passes_all || load_relaxed(*heap_far_count((uintptr_t)block)));
}

void heap_filter_pass_all(void);

/* Adds the block, in place of any at its address. `details` may be NULL. False if there is no room. */
bool heap_table_add(struct tracked_block block, const struct block_details *details);

enum heap_removal { REMOVED_NONE, REMOVED_STATED, REMOVED_UNSTATED };

/* Removes the block at this address, unless it is later than `born_by`. */
enum heap_removal heap_table_remove(uintptr_t address, uint64_t born_by);

/* The next block that has details, from *slot on, which starts as 0; or NULL. */
struct block_details *heap_table_next(size_t *slot, struct tracked_block *block);

/* Memory for the heap's tables, which a forked child does not get. NULL if there is none. */
void *heap_map(size_t size);
void heap_unmap(void *memory, size_t size);
size_t heap_mapped_size(void);

void heap_table_after_fork(void);

#endif
