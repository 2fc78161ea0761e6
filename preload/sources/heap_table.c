/* Open addressing, in a table that doubles up to a limit. */
#include "sources/heap_table.h"

#include "capture/profiler.h"
#include "common/base/process.h"

#define FEWEST_SLOTS (1 << 10)
#define MOST_SLOTS (1 << 24)
/* After a growth that failed, this many blocks are turned away before the next try. */
#define PATIENCE 4096

BULKY struct heap_filter heap_filter;

static struct block_table {
	struct tracked_block *blocks;
	struct block_details *details; /* NULL until one is needed */
	size_t slots, count;
} table;
static size_t mapped_size;
static unsigned refusals_left;

void *heap_map(size_t size)
{
	void *memory = sys_map_zeros_apart(size);

	if (memory && !profiler.has_own_filter)
		sys(madvise, memory, size, MADV_DONTFORK);
	mapped_size += memory ? size : 0;
	return memory;
}

void heap_unmap(void *memory, size_t size)
{
	if (memory && sys(munmap, memory, size) == 0)
		mapped_size -= size;
}

size_t heap_mapped_size(void)
{
	return mapped_size;
}

/* A count that has reached its limit stays there. */
static void count_in_filter(uintptr_t address, int change)
{
	uint8_t *counts[] = {heap_near_count(address), heap_far_count(address)};

	for (size_t i = 0; i < COUNT_OF(counts); i++)
		if (*counts[i] != UINT8_MAX)
			store_relaxed(*counts[i], *counts[i] + change);
}

void heap_filter_pass_all(void)
{
	memset(heap_filter.near, UINT8_MAX, sizeof heap_filter.near);
	heap_filter.passes_all = true;
}

static size_t home_of(const struct block_table *in, uintptr_t address)
{
	return mix(address) & (in->slots - 1);
}

/* Where the block is, or else would go. */
static size_t slot_of(const struct block_table *in, uintptr_t address)
{
	size_t slot = home_of(in, address);

	while (in->blocks[slot].address && in->blocks[slot].address != address)
		slot = (slot + 1) & (in->slots - 1);
	return slot;
}

static void move_block(struct block_table *to, size_t to_slot, size_t from_slot)
{
	to->blocks[to_slot] = table.blocks[from_slot];
	if (to->details)
		to->details[to_slot] = table.details[from_slot];
}

static void unmap_table(const struct block_table *old)
{
	heap_unmap(old->blocks, old->slots * sizeof *old->blocks);
	heap_unmap(old->details, old->slots * sizeof *old->details);
}

static bool grow(void)
{
	struct block_table larger = {.slots = most(2 * table.slots, FEWEST_SLOTS), .count = table.count};

	if (larger.slots > MOST_SLOTS || (refusals_left && refusals_left--))
		return false;
	larger.blocks = heap_map(larger.slots * sizeof *larger.blocks);
	larger.details = table.details ? heap_map(larger.slots * sizeof *larger.details) : NULL;
	if (!larger.blocks || (table.details && !larger.details)) {
		unmap_table(&larger);
		refusals_left = PATIENCE;
		return false;
	}
	for (size_t slot = 0; slot < table.slots; slot++)
		if (table.blocks[slot].address)
			move_block(&larger, slot_of(&larger, table.blocks[slot].address), slot);
	unmap_table(&table);
	table = larger;
	return true;
}

bool heap_table_add(struct tracked_block block, const struct block_details *details)
{
	if (table.count >= table.slots / 4 * 3 && !grow())
		return false;
	if (details && !table.details && !(table.details = heap_map(table.slots * sizeof *details)))
		return false;

	size_t slot = slot_of(&table, block.address);
	if (!table.blocks[slot].address) {
		table.count++;
		count_in_filter(block.address, 1);
	}
	table.blocks[slot] = block;
	if (table.details)
		table.details[slot] = details ? *details : (struct block_details){0};
	return true;
}

enum heap_removal heap_table_remove(uintptr_t address, uint64_t born_by)
{
	size_t hole = table.count ? slot_of(&table, address) : 0, last = table.slots - 1;

	if (!table.count || !table.blocks[hole].address || table.blocks[hole].born_ns > born_by)
		return REMOVED_NONE;

	bool is_stated = !table.details || !table.details[hole].is_unstated;
	/* Later blocks of the run move up, unless that would put one before its home. */
	for (size_t slot = (hole + 1) & last; table.blocks[slot].address; slot = (slot + 1) & last) {
		if (((slot - home_of(&table, table.blocks[slot].address)) & last) >= ((slot - hole) & last)) {
			move_block(&table, hole, slot);
			hole = slot;
		}
	}
	table.blocks[hole].address = 0;
	table.count--;
	count_in_filter(address, -1);
	return is_stated ? REMOVED_STATED : REMOVED_UNSTATED;
}

struct block_details *heap_table_next(size_t *slot, struct tracked_block *block)
{
	for (; table.details && *slot < table.slots; ++*slot) {
		*block = table.blocks[*slot];
		if (block->address && table.details[*slot].tid)
			return &table.details[(*slot)++];
	}
	return NULL;
}

/* A count that is left behind only sends a free to the table. */
void heap_table_after_fork(void)
{
	uintptr_t start = round_up((uintptr_t)&heap_filter, process.page_size);

	if (table.count)
		sys(madvise, start, ((uintptr_t)(&heap_filter + 1) - start) & -process.page_size,
		    MADV_DONTNEED);
	table = (struct block_table){0};
	mapped_size = refusals_left = 0;
}
