/* Folded stacks: "root;...;leaf N". */
#include "formats/formats.h"
#include <inttypes.h>

/* By default a sample that stands for several periods (system time, a wait) counts as that many, so
 * that the numbers read as samples and are still in proportion to time. Bytes stay bytes. */
static uint64_t value_of(const struct view *view, struct amount amount)
{
	const struct profile_event *event = &view->profile->events[view->event];
	uint64_t period =
		view->profile->events[event->clock == PROFILE_NONE ? view->event : event->clock].period;

	if (view->value != VIEW_VALUE_DEFAULT || !period || event->unit == SELFPROF_UNIT_BYTES)
		return view_value_of(view, amount);
	return MAX((amount.weight + period / 2) / period, amount.weight != 0);
}

static void append_name(GString *line, const char *name)
{
	for (; *name; name++) {
		if (*name == ';')
			g_string_append(line, "\\x3b");
		else
			g_string_append_c(line, *name);
	}
}

bool folded_write(const struct view *view, FILE *out, GError **error)
{
	const struct profile *profile = view->profile;
	struct tally *tally = tally_new(profile, view->event, NULL, NULL);
	struct call_tree *tree = call_tree_new(profile, tally, CALL_TREE_STATES | CALL_TREE_BY_NAME);
	g_autofree size_t *lengths = g_new0(size_t, tree->count); /* of the line, at each depth */
	g_autoptr(GString) line = g_string_new(NULL);

	(void)error;
	for (uint32_t i = call_tree_next(tree, 0, true); i != PROFILE_NONE && !ferror(out);
	     i = call_tree_next(tree, i, true)) {
		const struct call_node *node = &tree->nodes[i];
		uint64_t value = value_of(view, node->self);

		g_string_truncate(line, lengths[node->depth - 1]);
		if (node->depth > 1)
			g_string_append_c(line, ';');
		append_name(line, profile->functions[node->function].name);
		lengths[node->depth] = line->len;
		if (value)
			fprintf(out, "%s %" PRIu64 "\n", line->str, value);
	}
	call_tree_free(tree);
	tally_free(tally);
	return true;
}
