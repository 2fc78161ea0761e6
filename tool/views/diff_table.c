/* Words for the change between two profiles. */
#include "views/diff_table.h"
#include "base/readable.h"
#include "profile/trust.h"
#include <math.h>

static struct short_text signed_weight(double change, enum selfprof_dump_unit unit)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%s%.38s",
	         change > 0   ? "+"
	         : change < 0 ? "-"
	                      : "",
	         text_weight(MIN(fabs(change), 0x1p63), unit).text);
	return result;
}

static struct short_text relative(struct change change)
{
	struct short_text result = {"new"};

	if (change.before.weight && !change.after.weight)
		return (struct short_text){"gone"};
	if (change.before.weight)
		snprintf(result.text, sizeof(result.text), "%+.1f%%",
		         100 * change_of(change) / change.before.weight);
	return result;
}

static void write_side(FILE *out, const char *title, const char *path, const struct view *view,
                       struct amount amount)
{
	const struct profile_event *event = &view->profile->events[view->event];
	g_autoptr(GArray) lines = trust_lines(view->profile, view->event);
	g_autofree char *safe = text_safe(path);

	fprintf(out, "%-8s%s of %s in %s sample%s, from %s\n", title,
	        text_weight(amount.weight, event->unit).text, event->name, text_count(amount.samples).text,
	        text_plural(amount.samples), safe);
	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		if (line->warning)
			fprintf(out, "%8s%s%s: %s%s\n", "", terminal_style(out, STYLE_YELLOW), line->topic,
			        line->text, terminal_style(out, STYLE_PLAIN));
	}
}

struct table *diff_table_new(const struct diff *diff, size_t *count)
{
	const struct comparison *comparison = &diff->comparison;
	struct table *table = table_new(
		diff->by_total ? "Before|After|Change|Relative|Noise|<Verdict|*Function, with what it calls"
			       : "Before|After|Change|Relative|Noise|<Verdict|*Function, by itself");

	*count = 0;
	for (guint i = 0; i < comparison->functions->len; i++) {
		const struct function_change *row =
			&g_array_index(comparison->functions, struct function_change, i);
		struct change change = diff->by_total ? row->total : row->self;
		bool real = exceeds_noise(&comparison->model, change), grew = change_of(change) > 0;

		if (!(change.before.weight | change.after.weight) || (*count)++ >= diff->limit)
			continue;
		table_style(table, !real ? STYLE_DIM : grew ? STYLE_RED : STYLE_GREEN);
		table_text(table, text_weight(change.before.weight, diff->unit).text);
		table_text(table, text_weight(change.after.weight, diff->unit).text);
		table_text(table, signed_weight(change_of(change), diff->unit).text);
		table_text(table, relative(change).text);
		table_text(table,
		           text_weight(MIN(noise_of(&comparison->model, change, FUNCTION_SIGMAS), 0x1p63),
		                       diff->unit)
		                   .text);
		table_text(table, !real ? "noise" : grew ? "grew" : "shrank");
		table_text(table, row->label);
	}
	return table;
}

void diff_write_totals(const struct diff *diff, FILE *out)
{
	struct change total = diff->comparison.total;
	double noise = noise_of(&diff->comparison.model, total, TOTAL_SIGMAS);
	const char *filter = diff->views[0]->profile->filter;

	write_side(out, "Before", diff->paths[0], diff->views[0], total.before);
	write_side(out, "After", diff->paths[1], diff->views[1], total.after);
	if (*filter)
		fprintf(out, "Filter  %s\n", filter);
	fprintf(out, "Change  %s (%s), %s the noise of %s\n",
	        signed_weight(change_of(total), diff->unit).text, relative(total).text,
	        fabs(change_of(total)) > noise ? "beyond" : "within",
	        text_weight(MIN(noise, 0x1p63), diff->unit).text);
}

void diff_write_verdict(const struct diff *diff, FILE *out)
{
	if (diff->judged)
		fprintf(out, "\n%s%s%s: %s %s by more than %g%% beyond noise\n",
		        terminal_style(out, diff->failed ? STYLE_RED : STYLE_GREEN),
		        diff->failed ? "FAILED" : "Passed", terminal_style(out, STYLE_PLAIN),
		        *diff->views[0]->profile->filter ? "what the filter keeps" : "the total",
		        diff->failed ? "grew" : "did not grow", 100 * diff->gate);
}
