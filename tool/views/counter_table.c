/* Counter totals as `perf stat` shows them, and each one's course over time. */
#include "profile/counter_totals.h"
#include "views/sections.h"
#include <math.h>
#include <string.h>

enum { CHART_WIDTH = 60 };

static const struct ratio {
	const char *name, *per;
	double scale;
	const char *words;
} ratios[] = {
	{"instructions", "cycles", 1, " instructions per cycle"},
	{"instructions", "cpu-cycles", 1, " instructions per cycle"},
	{"cycles", "task-clock", 1, " GHz"},
	{"cpu-cycles", "task-clock", 1, " GHz"},
	{"branch-misses", "branches", 100, "% of branches"},
	{"branch-misses", "branch-instructions", 100, "% of branches"},
	{"cache-misses", "cache-references", 100, "% of cache references"},
	{"stalled-cycles-frontend", "cycles", 100, "% of cycles"},
	{"stalled-cycles-backend", "cycles", 100, "% of cycles"},
	{"L1-dcache-load-misses", "L1-dcache-loads", 100, "% of L1 data loads"},
	{"L1-icache-load-misses", "L1-icache-loads", 100, "% of L1 instruction loads"},
	{"LLC-load-misses", "LLC-loads", 100, "% of last-level loads"},
	{"LLC-store-misses", "LLC-stores", 100, "% of last-level stores"},
	{"dTLB-load-misses", "dTLB-loads", 100, "% of data TLB loads"},
	{"iTLB-load-misses", "iTLB-loads", 100, "% of instruction TLB loads"},
	{"major-faults", "page-faults", 100, "% of page faults"},
};

/* The modifiers after `base` in a counter's name ("" or ":u"), or NULL if it is another event. */
static const char *modifiers_after(const char *name, const char *base)
{
	size_t length = strlen(base);

	return !g_ascii_strncasecmp(name, base, length) && (!name[length] || name[length] == ':')
	               ? name + length
	               : NULL;
}

static char *describe_ratio(const struct profile *profile, const struct counter_total *totals, uint32_t index)
{
	const struct profile_counter *counter = &profile->counters[index];

	if (counter->unit == SELFPROF_UNIT_NANOSECONDS && profile->until_ns > profile->from_ns)
		return g_strdup_printf("%.2f CPUs in use",
		                       (double)totals[index].value / (profile->until_ns - profile->from_ns));
	for (const struct ratio *ratio = ratios; ratio < ratios + G_N_ELEMENTS(ratios); ratio++) {
		const char *mine = modifiers_after(counter->name, ratio->name);

		for (uint32_t i = 0; mine && i < profile->counter_count; i++)
			if (totals[i].value &&
			    !g_strcmp0(mine, modifiers_after(profile->counters[i].name, ratio->per)))
				return g_strdup_printf("%.2f%s",
				                       ratio->scale * totals[index].value / totals[i].value,
				                       ratio->words);
	}
	return g_strdup("");
}

static void add_total(struct table *table, const struct profile *profile, const struct counter_total *totals,
                      uint32_t index)
{
	const struct profile_counter *counter = &profile->counters[index];
	const struct counter_total *total = &totals[index];
	double seconds = (profile->until_ns - profile->from_ns) / 1e9,
	       rate = seconds ? total->value / seconds : 0;
	bool counted = total->readings > 0 && (total->running_ns || total->value || !total->enabled_ns);
	g_autofree char *ratio = counted ? describe_ratio(profile, totals, index) : g_strdup("");
	g_autoptr(GString) note = g_string_new(NULL);

	table_text(table, counted ? text_weight(total->value, counter->unit).text : "not counted");
	table_text(table, counter->name);
	if (!counted || counter->unit != SELFPROF_UNIT_COUNT)
		table_text(table, "");
	else if (rate < 100)
		table_cell(table, "%.1f/s", rate);
	else
		table_cell(table, "%s/s", text_count(MIN(rate, 0x1p62)).text);
	table_text(table, ratio);
	if (counted && counter_is_scaled(total))
		g_string_printf(note, "scaled: counted %s of the time",
		                text_percent(total->running_ns, total->enabled_ns).text);
	if (counter->flags & SELFPROF_COUNTER_USER_ONLY)
		g_string_append_printf(note, "%suser mode only", note->len ? "; " : "");
	if (counter->flags & SELFPROF_COUNTER_WITH_CHILDREN && profile->process_count > 1)
		g_string_append_printf(note, "%schildren count in their parent", note->len ? "; " : "");
	table_text(table, note->str);
}

/* Each reading is spread evenly over the time since the one before. */
static void fill_bins(const struct profile *profile, double (*bins)[CHART_WIDTH], size_t width)
{
	double step = (double)(profile->until_ns - profile->from_ns) / width;

	for (size_t i = 0; i < profile->reading_count; i++) {
		const struct profile_reading *reading = &profile->readings[i];
		double end = ((double)reading->time_ns - profile->from_ns) / step;
		double span = MAX(reading->span_ns / step, 1e-6);

		for (size_t bin = CLAMP(end - span, 0, width); bin < width && bin < end; bin++)
			bins[reading->counter][bin] +=
				reading->value * (MIN(end, bin + 1.0) - MAX(end - span, bin)) / span;
	}
}

static void add_chart(struct table *table, const struct profile_counter *counter, const double *bins,
                      size_t width, double step_ns)
{
	static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	g_autoptr(GString) chart = g_string_new("|");
	double peak = 0;

	for (size_t i = 0; i < width; i++)
		peak = MAX(peak, bins[i]);
	for (size_t i = 0; i < width; i++)
		g_string_append(chart, bins[i] > 0 ? bars[MIN((size_t)(bins[i] / peak * 8), 7)] : " ");
	table_text(table, counter->name);
	table_cell(table, "%s|", chart->str);
	if (counter->unit == SELFPROF_UNIT_NANOSECONDS)
		table_cell(table, "%.2f CPUs", peak / step_ns);
	else
		table_cell(table, "%s/s", text_count(MIN(peak / step_ns * 1e9, 0x1p62)).text);
}

static void print_charts(const struct profile *profile, const struct counter_total *totals)
{
	size_t terminal = terminal_width(stdout),
	       width = terminal && terminal < 100 ? CHART_WIDTH * 2 / 3 : CHART_WIDTH;
	g_autofree void *memory = g_malloc0_n(profile->counter_count, CHART_WIDTH * sizeof(double));
	double(*bins)[CHART_WIDTH] = memory;
	g_autofree char *headings = g_strdup_printf("<Counter|<Over time, from %.2f s to %.2f s|Peak",
	                                            profile->from_ns / 1e9, profile->until_ns / 1e9);
	struct table *table = table_new(headings);

	fill_bins(profile, bins, width);
	for (uint32_t i = 0; i < profile->counter_count; i++)
		if (profile->counters[i].interval_ns && totals[i].readings > 2)
			add_chart(table, &profile->counters[i], bins[i], width,
			          (double)(profile->until_ns - profile->from_ns) / width);
	table_print(table);
}

void report_counters(const struct report *report)
{
	const struct profile *profile = report->profile;
	g_autofree struct counter_total *totals = counter_totals_new(profile);
	struct table *table = table_new("Total|<Counter|Rate|<Ratio|<Note");
	bool whole_processes = false;

	for (uint32_t i = 0; i < profile->counter_count; i++)
		add_total(table, profile, totals, i);
	table_print(table);
	for (const char *const *option =
	             (const char *const[]){"--thread ", "--label ", "--focus ", "--ignore ", NULL};
	     *option; option++)
		whole_processes |= strstr(profile->filter, *option) != NULL;
	if (profile->counter_count && whole_processes)
		puts("Counters are of whole processes: only --process and --time narrow them.");
	if (profile->counter_count && profile->until_ns > profile->from_ns)
		print_charts(profile, totals);
}
