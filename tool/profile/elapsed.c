/* A sample of CPU time is taken for a span that ends at its time, or before its thread's next span. With n
 * spans over an instant, each gets 1/n of it. */
#include "profile/elapsed.h"
#include "base/containers.h"
#include "base/time_sort.h"
#include <string.h>

/* Threads that take turns on one CPU have spans that overlap, and gaps that come to as much. So recent
 * overlap, up to MOST_CREDIT samples, goes to fill gaps of up to WIDEST_GAP samples. */
enum { WIDEST_GAP = 4, MOST_CREDIT = 8 };
/* The kernel's slowest tick. A sample that weighs more is a system call, and no measure of the rate. */
#define LONGEST_PERIOD_NS UINT64_C(10000000)

struct span_opening {
	uint64_t time_ns;
	size_t span;
};

struct sweep {
	struct timeshare *result;
	uint64_t now_ns;
	uint64_t open;                /* spans */
	uint64_t share_ns, remainder; /* what a span that had been open all along would have by now */
	uint64_t credit_ns, period_ns;
	struct profile_sample *last; /* to close */
};

/* That time is a sum over many children, which have ended by then. */
static bool is_exit_of_children(const struct profile *profile, const struct profile_sample *sample)
{
	const struct stack *stack = &profile->stacks[sample->stack];

	return stack->caller == PROFILE_NONE &&
	       !strcmp(profile->functions[profile_function_at(profile, stack->location)].name,
	               EXIT_OF_CHILDREN);
}

static GArray *list_spans(const struct profile *profile)
{
	size_t first = profile->sample_count;
	GArray *array = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(struct profile_sample)), first);
	struct profile_sample *spans = (struct profile_sample *)array->data;
	g_autofree uint64_t *next_ns = g_new(uint64_t, profile->thread_count);

	for (uint32_t i = 0; i < profile->thread_count; i++)
		next_ns[i] = profile->until_ns;
	for (size_t i = profile->sample_count; i--;) {
		struct profile_sample span = profile->samples[i];

		if (span.event != profile->processes[profile->threads[span.thread].process].clock ||
		    is_exit_of_children(profile, &span))
			continue;
		span.time_ns = MIN(span.time_ns, next_ns[span.thread]);
		span.weight = MIN(span.weight, subtract_or_zero(span.time_ns, profile->from_ns));
		next_ns[span.thread] = span_start(&span);
		if (span.weight)
			spans[--first] = span;
	}
	if (first)
		g_array_remove_range(array, 0, first);
	SORT_BY_TIME(spans, array->len);
	return array;
}

static void pass_gap(struct sweep *sweep, uint64_t until_ns, uint32_t thread)
{
	struct parallelism *figures = &sweep->result->figures;
	struct lull lull = {sweep->now_ns, until_ns, thread};

	if (sweep->last && until_ns - sweep->now_ns <= WIDEST_GAP * sweep->period_ns) {
		uint64_t filled_ns = MIN(until_ns - sweep->now_ns, sweep->credit_ns);

		sweep->credit_ns -= filled_ns;
		sweep->last->weight += filled_ns;
		sweep->last->time_ns = lull.from_ns += filled_ns;
		/* The overlap that paid for it was one thread's time too. */
		figures->serial += 2 * filled_ns;
	} else {
		sweep->credit_ns = 0;
	}
	figures->nothing_running += lull.until_ns - lull.from_ns;
	if (lull.from_ns < lull.until_ns)
		g_array_append_val(sweep->result->lulls, lull);
}

static void advance(struct sweep *sweep, uint64_t until_ns, uint32_t next_thread)
{
	uint64_t length = until_ns - sweep->now_ns;

	if (!length)
		return;
	if (sweep->open == 1) {
		sweep->share_ns += length;
		sweep->result->figures.serial += length;
	} else if (sweep->open) {
		sweep->share_ns += (length + sweep->remainder) / sweep->open;
		sweep->remainder = (length + sweep->remainder) % sweep->open;
		sweep->credit_ns = MIN(sweep->credit_ns + length, MOST_CREDIT * sweep->period_ns);
	} else {
		pass_gap(sweep, until_ns, next_thread);
	}
	sweep->now_ns = until_ns;
}

struct timeshare timeshare_new(const struct profile *profile)
{
	struct timeshare result = {{.elapsed = profile->until_ns - profile->from_ns},
	                           list_spans(profile),
	                           g_array_new(FALSE, FALSE, sizeof(struct lull))};
	struct profile_sample *spans = (struct profile_sample *)result.samples->data;
	size_t count = result.samples->len;
	g_autofree struct span_opening *openings = g_new(struct span_opening, count + 1);
	struct sweep sweep = {&result, .now_ns = profile->from_ns};

	for (size_t i = 0; i < count; i++) {
		openings[i] = (struct span_opening){span_start(&spans[i]), i};
		result.figures.cpu += spans[i].weight;
	}
	SORT_BY_TIME(openings, count);
	/* While a span is open, its weight holds the share at its opening. */
	for (size_t opened = 0, closed = 0; closed < count;) {
		if (opened < count && openings[opened].time_ns < spans[closed].time_ns) {
			struct profile_sample *span = &spans[openings[opened].span];

			advance(&sweep, openings[opened++].time_ns, span->thread);
			sweep.period_ns = MIN(span->weight, LONGEST_PERIOD_NS);
			span->weight = sweep.share_ns;
			sweep.open++;
		} else {
			advance(&sweep, spans[closed].time_ns, spans[closed].thread);
			sweep.last = &spans[closed++];
			sweep.last->weight = sweep.share_ns - sweep.last->weight;
			sweep.open--;
		}
	}
	sweep.credit_ns = 0;
	advance(&sweep, profile->until_ns, sweep.last ? sweep.last->thread : 0);
	result.figures.serial =
		MIN(result.figures.serial, result.figures.elapsed - result.figures.nothing_running);
	return result;
}

void timeshare_clear(struct timeshare *timeshare)
{
	g_array_unref(timeshare->samples);
	g_array_unref(timeshare->lulls);
}
