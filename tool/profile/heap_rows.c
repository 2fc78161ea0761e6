/* Finds whose each stack is, sums the blocks by that, and names the shape of each sum over time. */
#include "profile/heap_rows.h"
#include "base/containers.h"

/* Of the user's functions only what is plainly a wrapper is passed over, such as xmalloc or zcalloc_usable.
 */
#define PLAIN_WRAPPERS \
	"^_*([a-z]_?)?(try)?([cm]alloc|realloc|strn?dup)(_usable|_internal|0|_n)*$|^operator new"
#define LIKELY_WRAPPERS "(?i)alloc|memalign|dup$|^operator new|^(std|__gnu_cxx|core)::"

enum { STEPS = 64, FEWEST_SAMPLES = 6, MOST_TRENDS = 256 };

/* A stack goes to the innermost of its frames of the highest rank. */
enum frame_rank { RANK_ANY, RANK_FOREIGN, RANK_OWN };

struct heap_charge {
	uint32_t frame, callee;
	enum frame_rank rank;
};

static uint8_t *rank_functions(const struct profile *profile)
{
	g_autoptr(GRegex) plain = g_regex_new(PLAIN_WRAPPERS, 0, 0, NULL);
	g_autoptr(GRegex) likely = g_regex_new(LIKELY_WRAPPERS, 0, 0, NULL);
	uint8_t *ranks = g_new0(uint8_t, profile->function_count + 1);

	for (uint32_t i = 0; i < profile->function_count; i++) {
		const struct function *function = &profile->functions[i];
		bool mine = function->mine && profile->has_own_code;

		if (function_is_code(function) && !function->machinery &&
		    !g_regex_match(mine ? plain : likely, function->short_name ? function->short_name : "", 0,
		                   NULL))
			ranks[i] = mine ? RANK_OWN : RANK_FOREIGN;
	}
	return ranks;
}

static struct heap_charge *charge_stacks(const struct profile *profile, bool innermost)
{
	g_autofree uint8_t *ranks = rank_functions(profile);
	struct heap_charge *charges = g_new0(struct heap_charge, profile->stack_count + 1);

	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack *stack = &profile->stacks[i];
		const struct location *location = &profile->locations[stack->location];
		struct heap_charge *charge = &charges[i];

		if (stack->caller != PROFILE_NONE)
			*charge = charges[stack->caller];
		for (uint32_t frame = location->first_frame + location->frame_count;
		     frame-- > location->first_frame;) {
			uint32_t function = profile->frames[frame].function;

			if (innermost || ranks[function] >= charge->rank)
				*charge = (struct heap_charge){frame, PROFILE_NONE, ranks[function]};
			else if (charge->callee == PROFILE_NONE && !profile->functions[function].machinery)
				charge->callee = function;
		}
	}
	return charges;
}

/* A row's live bytes after each of STEPS equal parts of the time from its first block to the end. */
struct level_curve {
	uint64_t from_ns, until_ns;
	double levels[STEPS + 1];
	double left_early; /* of its bytes, by processes that ended well before the last */
};

/* A process that is idle leaves no record of the time that passes. */
static uint64_t live_until(const struct profile *profile, const struct profile_block *block)
{
	const struct profile_process *process =
		&profile->processes[profile->threads[block->sample.thread].process];

	return MAX(MIN(block_end(profile, block), profile->heap.until_ns),
	           profile->heap.live_at_ends ? process->read_ns : 0);
}

static uint64_t step_at(const struct level_curve *curve, uint64_t time_ns)
{
	return time_ns > curve->until_ns ? STEPS
	                                 : (double)subtract_or_zero(time_ns, curve->from_ns) * STEPS /
	                                           (curve->until_ns - curve->from_ns + 1);
}

static void name_trend(struct heap_row *row, struct level_curve *curve, uint64_t run_ns)
{
	double *levels = curve->levels, step_ns = (double)(curve->until_ns - curve->from_ns) / STEPS,
	       all = row->amount.bytes;
	int first = 0, full = STEPS - 1;

	for (int i = 1; i < STEPS; i++)
		levels[i] += levels[i - 1];
	while (first < STEPS - 1 && levels[first] < 0.05 * all)
		first++;
	while (full && levels[full - 1] >= 0.8 * all)
		full--;

	int third = (STEPS - first) / 3;
	double early = levels[STEPS - 1 - 2 * third], middle = levels[STEPS - 1 - third];
	bool is_brief = (STEPS - first) * step_ns < 0.1 * run_ns;
	if (row->amount.samples < FEWEST_SAMPLES || curve->left_early > all / 4)
		return;
	if (!is_brief && third && all - middle >= 0.12 * all && middle - early >= 0.12 * all) {
		row->trend = TREND_GROWING;
		row->since_ns = curve->from_ns + first * step_ns;
		row->bytes_per_second = (all - early) / (2 * third * step_ns) * 1e9;
	} else {
		row->trend = (STEPS - 1 - full) * step_ns >= 0.15 * run_ns ? TREND_FLAT
		             : is_brief                                    ? TREND_LATE
		                                                           : TREND_UNCLEAR;
		row->since_ns = curve->from_ns + (full + 1) * step_ns;
	}
}

static void find_trends(const struct profile *profile, const struct heap_charge *charges, GArray *rows)
{
	const struct profile_heap *heap = &profile->heap;
	guint count = MIN(rows->len, MOST_TRENDS);
	g_autofree struct level_curve *curves = g_new0(struct level_curve, count + 1);
	g_autofree struct level_curve **curve_of = g_new0(struct level_curve *, profile->function_count + 1);

	for (guint i = 0; i < count; i++) {
		curve_of[g_array_index(rows, struct heap_row, i).function] = &curves[i];
		curves[i].from_ns = UINT64_MAX;
	}
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < heap->block_count; i++) {
			const struct profile_block *block = &heap->blocks[i];
			struct level_curve *curve =
				curve_of[profile->frames[charges[block->sample.stack].frame].function];
			bool is_live = heap_counts(profile, block, &heap_live);

			if (!curve || block->sample.time_ns > heap->until_ns)
				continue;
			if (pass == 0) {
				curve->from_ns = MIN(curve->from_ns, block->sample.time_ns);
				if (is_live)
					curve->until_ns = MAX(curve->until_ns, live_until(profile, block));
				continue;
			}
			/* Of the time before the dumps, only the blocks that survived it are known. Those of
			 * a full cache would look like growth. */
			curve->from_ns = MIN(MAX(curve->from_ns, heap->from_ns), curve->until_ns);
			curve->levels[step_at(curve, block->sample.time_ns)] += block->sample.weight;
			if (is_live && step_at(curve, live_until(profile, block)) < STEPS * 3 / 4)
				curve->left_early += block->sample.weight;
			curve->levels[is_live ? STEPS : step_at(curve, block_end(profile, block))] -=
				block->sample.weight;
		}
	}
	for (guint i = 0; i < count; i++)
		name_trend(&g_array_index(rows, struct heap_row, i), &curves[i],
		           subtract_or_zero(curves[i].until_ns, heap->from_ns));
}

static int compare_rows(const void *left, const void *right)
{
	const struct heap_row *a = left, *b = right;

	return a->amount.bytes != b->amount.bytes ? COMPARE(b->amount.bytes, a->amount.bytes)
	                                          : COMPARE(a->function, b->function);
}

GArray *heap_rows_new(const struct profile *profile, const struct measure *measure, bool innermost)
{
	g_autofree struct heap_charge *charges = charge_stacks(profile, innermost);
	g_autofree struct heap_row *rows = g_new0(struct heap_row, profile->function_count + 1);
	g_autofree uint64_t *by_frame = g_new0(uint64_t, profile->frame_count + 1);
	g_autofree uint64_t *heaviest = g_new0(uint64_t, profile->function_count + 1);
	GArray *table = g_array_new(FALSE, FALSE, sizeof(struct heap_row));

	for (size_t i = 0; i < profile->heap.block_count; i++) {
		const struct profile_block *block = &profile->heap.blocks[i];
		const struct heap_charge *charge = &charges[block->sample.stack];
		const struct profile_frame *frame = &profile->frames[charge->frame];
		struct heap_row *row = &rows[frame->function];

		if (!heap_counts(profile, block, measure))
			continue;
		heap_amount_add(&row->amount, block);
		if ((by_frame[charge->frame] += block->sample.weight) < heaviest[frame->function])
			continue;
		heaviest[frame->function] = by_frame[charge->frame];
		*row = (struct heap_row){frame->function, row->amount, frame->file, frame->line,
		                         .callee = charge->callee};
	}
	for (uint32_t i = 0; i < profile->function_count; i++)
		if (rows[i].amount.samples)
			g_array_append_val(table, rows[i]);
	g_array_sort(table, compare_rows);
	if (measure == &heap_live && !heap_was_cut_off(profile))
		find_trends(profile, charges, table);
	return table;
}
