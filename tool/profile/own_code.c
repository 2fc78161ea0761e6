/* Finds each stack's innermost own frame, and sums by its function, its line and what it called. */
#include "profile/own_code.h"
#include "base/containers.h"

struct attribution {
	uint32_t frame, callee; /* PROFILE_NONE for none */
};

static struct attribution *charge_stacks(const struct profile *profile)
{
	struct attribution *charges = g_new0(struct attribution, profile->stack_count + 1);

	for (uint32_t i = 0; i < profile->stack_count; i++) {
		const struct stack *stack = &profile->stacks[i];
		const struct location *location = &profile->locations[stack->location];
		struct attribution *charge = &charges[i];

		*charge = stack->caller == PROFILE_NONE ? (struct attribution){PROFILE_NONE, PROFILE_NONE}
		                                        : charges[stack->caller];
		for (uint32_t frame = location->first_frame + location->frame_count;
		     frame-- > location->first_frame;) {
			uint32_t function = profile->frames[frame].function;

			if (profile->functions[function].mine ||
			    profile->functions[function].kind == FUNCTION_PHASE)
				*charge = (struct attribution){frame, PROFILE_NONE};
			else if (charge->frame == PROFILE_NONE ||
			         (charge->callee == PROFILE_NONE && !profile->functions[function].machinery))
				charge->callee = function;
		}
	}
	return charges;
}

/* Adds to the sum for a pair of numbers, and returns it. */
static uint64_t add_to(GHashTable *sums, uint32_t row, uint32_t key, uint64_t weight)
{
	void *pair = (void *)(uintptr_t)index_pair(row, key);

	weight += (uintptr_t)g_hash_table_lookup(sums, pair);
	g_hash_table_insert(sums, pair, (void *)(uintptr_t)weight);
	return weight;
}

static int compare_rows(const void *left, const void *right)
{
	const struct own_row *a = left, *b = right;

	return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(b->total, a->total);
}

static GArray *collect(const struct profile *profile, const struct tally *tally, struct own_row *rows)
{
	g_autoptr(GArray) functions = function_table_new(profile, tally);
	GArray *table = g_array_new(FALSE, FALSE, sizeof(struct own_row));
	struct own_row *other = &rows[profile->function_count];

	for (guint i = 0; i < functions->len; i++) {
		const struct function_row *plain = &g_array_index(functions, struct function_row, i);
		struct own_row *row = &rows[plain->function];

		row->function = plain->function;
		row->total = plain->total.weight;
		if (row->self || profile->functions[plain->function].mine)
			g_array_append_vals(table, row, 1);
	}
	other->function = PROFILE_NONE;
	other->total = other->self;
	if (other->self)
		g_array_append_vals(table, other, 1);
	g_array_sort(table, compare_rows);
	return table;
}

GArray *own_table_new(const struct profile *profile, const struct tally *tally)
{
	g_autofree struct attribution *charges = charge_stacks(profile);
	g_autofree struct own_row *rows = g_new(struct own_row, profile->function_count + 1);
	g_autofree uint64_t *line_weights = g_new0(uint64_t, profile->function_count + 1);
	g_autoptr(GHashTable) lines = index_map_new();
	g_autoptr(GHashTable) callees = index_map_new();

	for (uint32_t i = 0; i <= profile->function_count; i++)
		rows[i] = (struct own_row){.file = "", .callee = PROFILE_NONE};
	for (size_t i = 0; i < tally->count; i++) {
		const struct tally_entry *entry = &tally->entries[i];
		struct attribution charge = charges[entry->stack];
		const struct profile_frame *frame =
			charge.frame == PROFILE_NONE ? NULL : &profile->frames[charge.frame];
		uint32_t index = frame ? frame->function : profile->function_count;
		uint64_t weight = entry->amount.weight, sum;
		struct own_row *row = &rows[index];

		row->self += weight;
		row->kernel +=
			profile->activities[entry->activity].state == SELFPROF_STATE_KERNEL ? weight : 0;
		row->foreign += charge.callee != PROFILE_NONE ? weight : 0;
		if (frame && frame->line &&
		    (sum = add_to(lines, index, frame->line, weight)) > line_weights[index]) {
			line_weights[index] = sum;
			row->file = frame->file;
			row->line = frame->line;
		}
		if (charge.callee != PROFILE_NONE &&
		    (sum = add_to(callees, index, charge.callee, weight)) > row->callee_weight) {
			row->callee_weight = sum;
			row->callee = charge.callee;
		}
	}
	return collect(profile, tally, rows);
}

uint32_t *own_functions_of_stacks(const struct profile *profile, bool own)
{
	g_autofree struct attribution *charges = own ? charge_stacks(profile) : NULL;
	uint32_t *functions = g_new0(uint32_t, profile->stack_count + 1);

	for (uint32_t i = 0; i < profile->stack_count; i++)
		functions[i] = own && charges[i].frame != PROFILE_NONE
		                       ? profile->frames[charges[i].frame].function
		                       : profile_function_at(profile, profile->stacks[i].location);
	return functions;
}
