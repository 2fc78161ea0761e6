/* Matches functions across two profiles by name alone, so that they may come from different builds. */
#include "profile/compare.h"
#include "base/containers.h"
#include "profile/idle.h"
#include <math.h>
#include <string.h>

/* Counts of samples are taken as Poisson. That overstates the error of a periodic timer, and so errs
 * toward calling a change noise. */
static double variance_of(const struct noise_model *model, struct amount amount)
{
	double each = amount.samples ? (double)amount.weight / amount.samples : 0;

	return amount.weight *
	       MAX(model->finest_ns, model->coarsest_ns ? MIN(each, model->coarsest_ns) : each);
}

double noise_of(const struct noise_model *model, struct change change, double sigmas)
{
	return hypot(sigmas * sqrt(variance_of(model, change.before) + variance_of(model, change.after)),
	             model->run_share * change.before.weight);
}

/* However long a wait is, it is known to within one period. */
static double relative_variance(const struct noise_model *model, struct amount amount)
{
	double variance = variance_of(model, amount);

	if (model->coarsest_ns)
		variance = MIN(variance, amount.samples * model->coarsest_ns * model->coarsest_ns);
	return variance / amount.weight / amount.weight;
}

double greatest_ratio(const struct noise_model *model, struct change change, double sigmas)
{
	if (!change.before.weight || !change.after.weight)
		return INFINITY;
	return exp(sigmas *
	           sqrt(relative_variance(model, change.before) + relative_variance(model, change.after))) *
	       change.after.weight / change.before.weight;
}

bool exceeds_noise(const struct noise_model *model, struct change change)
{
	return fabs(change_of(change)) > noise_of(model, change, FUNCTION_SIGMAS);
}

static struct amount add_side(struct comparison *comparison, GHashTable *by_name, const struct view *view,
                              bool is_after)
{
	const struct profile *profile = view->profile;
	const struct measure *measure = profile->events[view->event].measure;
	double period = profile->events[event_as_recorded(profile->events, view->event)].period;
	struct idle *idle = idle_of_view(view);
	struct tally *tally = tally_new(profile, view->event, idle ? sample_is_not_idle : NULL, idle);
	struct call_tree *tree = call_tree_new(profile, tally, CALL_TREE_BY_NAME);
	g_autoptr(GArray) rows = function_table_of_tree(profile, tree);
	struct amount total = tally->total;

	for (guint i = 0; i < rows->len; i++) {
		const struct function_row *row = &g_array_index(rows, struct function_row, i);
		struct function_change fresh = {.name = profile->functions[row->function].name,
		                                .label = profile->functions[row->function].label},
				       *change;
		uint32_t index = index_find(by_name, fresh.name);

		if (index == INDEX_MISSING) {
			index = index_store(by_name, fresh.name, comparison->functions->len);
			g_array_append_val(comparison->functions, fresh);
		}
		change = &g_array_index(comparison->functions, struct function_change, index);
		*(is_after ? &change->self.after : &change->self.before) = row->self;
		*(is_after ? &change->total.after : &change->total.before) = row->total;
	}
	if (measure->waits || measure->derived || measure->of_heap)
		comparison->model.coarsest_ns = MAX(comparison->model.coarsest_ns, period);
	if (measure == &time_behind_holders || (measure->of_heap && measure->derived))
		comparison->model.finest_ns = comparison->model.coarsest_ns;
	call_tree_free(tree);
	tally_free(tally);
	idle_free(idle);
	return total;
}

static int compare_changes(const void *left, const void *right, void *by_total)
{
	const struct function_change *a = left, *b = right;
	double a_size = fabs(change_of(*(bool *)by_total ? a->total : a->self));
	double b_size = fabs(change_of(*(bool *)by_total ? b->total : b->self));

	return a_size != b_size ? COMPARE(b_size, a_size) : strcmp(a->name, b->name);
}

struct comparison compare_views(const struct view *before, const struct view *after, double run_share,
                                bool by_total)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	struct comparison comparison = {.model = {.run_share = run_share},
	                                .functions =
	                                        g_array_new(FALSE, FALSE, sizeof(struct function_change))};

	comparison.total.before = add_side(&comparison, by_name, before, false);
	comparison.total.after = add_side(&comparison, by_name, after, true);
	g_array_sort_with_data(comparison.functions, compare_changes, &by_total);
	return comparison;
}
