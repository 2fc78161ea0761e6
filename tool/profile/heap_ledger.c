/* Plays a dump's allocations and releases in order of time, against the blocks that are open. */
#include "profile/heap_ledger.h"
#include "base/time_sort.h"
#include "profile/heap_levels.h"

struct ledger_entry {
	uint64_t time_ns; /* as in the dump: with the address, it tells a block that is stated again */
	uint64_t address;
	uint32_t block, other_tid;
	bool unfollowed;
};

struct heap_ledger {
	struct profile *profile;
	struct ledger_entry *entries; /* of the dump that is being read */
	size_t entry_count;
	GHashTable *open; /* address -> block, in the last dump's process */
	uint32_t process, sequence;
};

/* Marks a block that is not to be kept, until the end of its dump. */
#define REPEATED (UINT64_MAX - 1)

struct heap_ledger *heap_ledger_new(struct profile *profile)
{
	struct heap_ledger *ledger = g_new0(struct heap_ledger, 1);

	*ledger = (struct heap_ledger){profile, .open = index_map_new(), .process = PROFILE_NONE};
	return ledger;
}

void heap_ledger_add(struct heap_ledger *ledger, const struct profile_sample *sample,
                     const struct dump_sample *raw, const struct dump_subject *subject)
{
	struct profile_heap *heap = &ledger->profile->heap;
	uint32_t block = ARRAY_ADD(heap->blocks, heap->block_count,
	                           (struct profile_block){*sample, subject->size, UINT64_MAX,
	                                                  raw->bits & SELFPROF_SAMPLE_CARRIED});

	ARRAY_ADD(ledger->entries, ledger->entry_count,
	          (struct ledger_entry){raw->time_ns, subject->object, block, subject->other_tid,
	                                raw->bits & SELFPROF_SAMPLE_UNFOLLOWED});
}

/* A release that is older than the block is of an earlier one at the same address. */
static void close_block(struct heap_ledger *ledger, uint64_t address, uint64_t time_ns)
{
	uint32_t index = index_map_get(ledger->open, address);
	struct profile_block *block = index == INDEX_MISSING ? NULL : &ledger->profile->heap.blocks[index];

	if (!block || time_ns < block->sample.time_ns)
		return;
	block->freed_ns = time_ns;
	g_hash_table_remove(ledger->open, (void *)(uintptr_t)address);
}

static void open_block(struct heap_ledger *ledger, const struct ledger_entry *entry)
{
	struct profile_heap *heap = &ledger->profile->heap;
	struct profile_block *block = &heap->blocks[entry->block];
	uint32_t known = index_map_get(ledger->open, entry->address);

	if (block->carried && known != INDEX_MISSING &&
	    heap->blocks[known].sample.time_ns == block->sample.time_ns) {
		heap->blocks[known].freed_ns = UINT64_MAX;
		block->freed_ns = REPEATED;
		return;
	}
	if (known != INDEX_MISSING)
		heap->blocks[known].freed_ns = MIN(heap->blocks[known].freed_ns, block->sample.time_ns);
	index_map_put(ledger->open, entry->address, entry->block);
	if (entry->unfollowed) {
		heap->unfollowed_blocks++;
		heap->unfollowed_bytes += block->sample.weight;
		close_block(ledger, entry->address, block->sample.time_ns);
	}
}

/* After dumps that are missing, a block is gone unless it is stated again. */
static void follow_process(struct heap_ledger *ledger, const struct merge *merge)
{
	const struct selfprof_dump_header *header = &merge->dump->header;
	GHashTableIter blocks;
	void *index;

	if (merge->process != ledger->process)
		g_hash_table_remove_all(ledger->open);
	g_hash_table_iter_init(&blocks, ledger->open);
	while (header->sequence != ledger->sequence + 1 && g_hash_table_iter_next(&blocks, NULL, &index)) {
		uint64_t *freed_ns = &ledger->profile->heap.blocks[GPOINTER_TO_UINT(index) - 1].freed_ns;

		*freed_ns = MIN(*freed_ns, merge_time(merge, header->start_ns));
	}
	ledger->process = merge->process;
	ledger->sequence = header->sequence;
}

static void play(struct heap_ledger *ledger, const struct merge *merge)
{
	const struct dump *dump = merge->dump;
	struct profile_process *process = &ledger->profile->processes[merge->process];
	size_t next = 0;

	SORT_BY_TIME(ledger->entries, ledger->entry_count);
	SORT_BY_TIME(dump->releases, dump->release_count);
	for (size_t i = 0; i < dump->release_count; i++) {
		const struct dump_release *release = &dump->releases[i];

		while (next < ledger->entry_count && ledger->entries[next].time_ns < release->time_ns)
			open_block(ledger, &ledger->entries[next++]);
		close_block(ledger, release->object, merge_time(merge, release->time_ns));
		process->end_ns = MAX(process->end_ns, merge_time(merge, release->time_ns));
	}
	while (next < ledger->entry_count)
		open_block(ledger, &ledger->entries[next++]);
}

/* A flight recorder states each block in each dump, and memory should follow the blocks. */
static void drop_repeats(struct heap_ledger *ledger)
{
	struct profile_heap *heap = &ledger->profile->heap;
	size_t first = heap->block_count - ledger->entry_count, kept = first;
	g_autofree uint32_t *places = g_new(uint32_t, ledger->entry_count);
	g_autofree bool *is_open = g_new0(bool, ledger->entry_count);

	for (size_t i = first; i < heap->block_count; i++) {
		places[i - first] = kept;
		if (heap->blocks[i].freed_ns != REPEATED)
			heap->blocks[kept++] = heap->blocks[i];
	}
	for (size_t i = 0; kept < heap->block_count && i < ledger->entry_count; i++)
		is_open[i] =
			index_map_get(ledger->open, ledger->entries[i].address) == ledger->entries[i].block;
	for (size_t i = 0; kept < heap->block_count && i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];

		if (is_open[i])
			index_map_put(ledger->open, entry->address, places[entry->block - first]);
	}
	heap->block_count = kept;
}

/* The writer names the thread that allocated a carried block by its tid alone. */
static void find_threads(struct heap_ledger *ledger, const struct dump *dump, const uint32_t *threads)
{
	g_autoptr(GHashTable) by_tid = index_map_new();

	for (size_t i = 0; i < dump->thread_count; i++)
		index_map_put(by_tid, dump->threads[i].tid, threads[i]);
	for (size_t i = 0; i < ledger->entry_count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		uint32_t thread = entry->other_tid ? index_map_get(by_tid, entry->other_tid) : INDEX_MISSING;

		if (thread != INDEX_MISSING)
			ledger->profile->heap.blocks[entry->block].sample.thread = thread;
	}
}

static void merge_residents(const struct merge *merge)
{
	struct profile_heap *heap = &merge->profile->heap;
	struct profile_process *process = &merge->profile->processes[merge->process];

	for (size_t i = 0; i < merge->dump->resident_count; i++) {
		const struct dump_resident *raw = &merge->dump->residents[i];
		uint64_t bytes = subtract_or_zero(raw->now, raw->profilers);

		ARRAY_ADD(heap->residents, heap->resident_count,
		          (struct resident_reading){merge_time(merge, raw->time_ns), bytes, merge->process});
		if (!process->resident_peak && !merge->dump->header.sequence)
			process->resident_first = bytes;
		if (!process->resident_peak)
			process->resident_earlier = raw->peak;
		/* The kernel's peak is of the whole life, and the heap's of the time that was recorded. */
		if (raw->peak > process->resident_earlier && !process->controlled && !process->has_gap)
			bytes = MAX(bytes, subtract_or_zero(raw->peak, raw->profilers));
		process->resident_peak = MAX(process->resident_peak, bytes);
		process->resident_files = MAX(process->resident_files, raw->files);
	}
}

void heap_ledger_end_dump(const struct merge *merge, const uint32_t *threads)
{
	struct heap_ledger *ledger = merge->heap;

	if (merge->profile->heap.event == PROFILE_NONE)
		return;
	follow_process(ledger, merge);
	find_threads(ledger, merge->dump, threads);
	play(ledger, merge);
	drop_repeats(ledger);
	merge_residents(merge);
	ledger->entry_count = 0;
}

void heap_ledger_finish(struct heap_ledger *ledger)
{
	struct profile *profile = ledger->profile;

	g_free(ledger->entries);
	g_hash_table_unref(ledger->open);
	g_free(ledger);
	SORT_BY_TIME(profile->heap.blocks, profile->heap.block_count);
	SORT_BY_TIME(profile->heap.residents, profile->heap.resident_count);
	heap_measure_processes(profile);
}
