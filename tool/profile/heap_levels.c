/* Sweeps over the blocks' lives. */
#include "profile/heap_levels.h"
#include "base/containers.h"
#include "base/time_sort.h"
#include <math.h>

struct block_ending {
	uint64_t time_ns, bytes;
	uint32_t process;
};

static uint32_t process_of(const struct profile *profile, const struct profile_block *block)
{
	return profile->threads[block->sample.thread].process;
}

uint64_t block_end(const struct profile *profile, const struct profile_block *block)
{
	uint64_t end_ns = MIN(block->freed_ns, profile->processes[process_of(profile, block)].end_ns + 1);

	return MAX(end_ns, block->sample.time_ns);
}

typedef void level_visitor(struct profile *profile, uint64_t time_ns, uint32_t process, int64_t change,
                           void *data);

/* In order of time. Of an end and a birth at one moment, the end comes first. */
static void sweep(struct profile *profile, level_visitor *visit, void *data)
{
	const struct profile_heap *heap = &profile->heap;
	g_autofree struct block_ending *endings = g_new(struct block_ending, heap->block_count + 1);
	const struct block_ending *ending = endings;
	size_t count = 0;

	for (size_t i = 0; i < heap->block_count; i++) {
		const struct profile_block *block = &heap->blocks[i];

		if (block_end(profile, block) > block->sample.time_ns)
			endings[count++] = (struct block_ending){
				block_end(profile, block), block->sample.weight, process_of(profile, block)};
	}
	SORT_BY_TIME(endings, count);
	for (size_t i = 0; i <= heap->block_count; i++) {
		const struct profile_block *block = i < heap->block_count ? &heap->blocks[i] : NULL;

		for (; ending < endings + count && (!block || ending->time_ns <= block->sample.time_ns);
		     ending++)
			visit(profile, ending->time_ns, ending->process, -(int64_t)ending->bytes, data);
		if (block && block_end(profile, block) > block->sample.time_ns)
			visit(profile, block->sample.time_ns, process_of(profile, block),
			      (int64_t)block->sample.weight, data);
	}
}

static void note_process_level(struct profile *profile, uint64_t time_ns, uint32_t process, int64_t change,
                               void *data)
{
	uint64_t *levels = data;

	(void)time_ns;
	levels[process] += change;
	profile->processes[process].heap_peak = MAX(profile->processes[process].heap_peak, levels[process]);
}

void heap_measure_processes(struct profile *profile)
{
	g_autofree uint64_t *levels = g_new0(uint64_t, profile->process_count + 1);

	sweep(profile, note_process_level, levels);
}

struct peak_search {
	uint64_t level, highest;
};

/* Up to the range's first moment, all that matters is the level that it opens with. */
static void note_level(struct profile *profile, uint64_t time_ns, uint32_t process, int64_t change,
                       void *data)
{
	struct profile_heap *heap = &profile->heap;
	struct peak_search *search = data;

	if (!profile->processes[process].selected || time_ns > heap->until_ns)
		return;
	search->level += change;
	if (time_ns > heap->from_ns + 1 && search->level <= search->highest)
		return;
	search->highest = search->level;
	heap->peak_ns = MAX(time_ns, heap->peak_ns);
}

void heap_settle(struct profile *profile, const uint64_t range[2])
{
	struct profile_heap *heap = &profile->heap;

	heap->live_at_ends = range[1] >= profile->until_ns;
	heap->from_ns = MAX(range[0], profile->from_ns);
	heap->until_ns = MIN(range[1], profile->until_ns);
	heap->peak_ns = heap->from_ns + 1;
	sweep(profile, note_level, &(struct peak_search){0});
}

static bool is_live_at(const struct profile *profile, const struct profile_block *block, uint64_t time_ns)
{
	return block->sample.time_ns <= time_ns && time_ns < block_end(profile, block);
}

/* What an exec threw away is no leak. */
bool heap_counts(const struct profile *profile, const struct profile_block *block,
                 const struct measure *measure)
{
	const struct profile_heap *heap = &profile->heap;
	const struct profile_process *process = &profile->processes[process_of(profile, block)];

	if (measure == &heap_allocated)
		return !block->carried && block->sample.time_ns >= heap->from_ns &&
		       block->sample.time_ns <= heap->until_ns;
	if (measure == &heap_at_peak)
		return is_live_at(profile, block, heap->peak_ns);
	if (!heap->live_at_ends)
		return is_live_at(profile, block, heap->until_ns);
	return block->freed_ns == UINT64_MAX && process->ending != ENDING_EXECED &&
	       process->end_ns >= heap->from_ns;
}

/* A block of weight w and size s had the chance s / w, so w (w - s) is its share of the variance. */
void heap_amount_add(struct heap_amount *amount, const struct profile_block *block)
{
	amount->samples++;
	amount->bytes += block->sample.weight;
	amount->calls += block_calls(block);
	amount->variance +=
		(double)block->sample.weight * subtract_or_zero(block->sample.weight, block->size);
}

struct heap_amount heap_total(const struct profile *profile, const struct measure *measure)
{
	struct heap_amount total = {0};

	for (size_t i = 0; i < profile->heap.block_count; i++)
		if (heap_counts(profile, &profile->heap.blocks[i], measure))
			heap_amount_add(&total, &profile->heap.blocks[i]);
	return total;
}

double heap_error(struct heap_amount amount)
{
	return 2 * sqrt(amount.variance);
}

static GArray *samples_new(const struct profile *profile, const struct measure *measure)
{
	const struct profile_heap *heap = &profile->heap;
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));

	for (size_t i = 0; i < heap->block_count; i++) {
		struct profile_sample sample = heap->blocks[i].sample;

		if (!heap_counts(profile, &heap->blocks[i], measure))
			continue;
		sample.time_ns =
			measure == &heap_at_peak
				? heap->peak_ns
				: MIN(heap->until_ns,
		                      profile->processes[process_of(profile, &heap->blocks[i])].end_ns);
		g_array_append_val(samples, sample);
	}
	return samples;
}

GArray *heap_peak_samples_new(struct profile *profile)
{
	return samples_new(profile, &heap_at_peak);
}

GArray *heap_live_samples_new(struct profile *profile)
{
	return samples_new(profile, &heap_live);
}

bool heap_was_cut_off(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];

		if (process->selected &&
		    (process->stop || (process->paused && process->ending == ENDING_RUNNING)))
			return true;
	}
	return false;
}

uint32_t heap_live_processes(const struct profile *profile)
{
	g_autofree bool *counted = g_new0(bool, profile->process_count + 1);
	uint32_t count = 0;

	for (size_t i = 0; i < profile->heap.block_count; i++) {
		uint32_t process = process_of(profile, &profile->heap.blocks[i]);

		if (!counted[process] && heap_counts(profile, &profile->heap.blocks[i], &heap_live))
			count += counted[process] = true;
	}
	return count;
}
