/* The report's opening: what ran, and how far to trust the profile. */
#include "profile/trust.h"
#include "views/sections.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { TOPIC_WIDTH = 8, TITLE_WIDTH = 200 };

/* How far the CPU time sampled may be from that used, for all to be well. */
#define SLIGHT_SHARE 0.03
#define SLIGHT_COST_NS 5000000

void report_topic(const char *topic, const char *text, bool warning)
{
	printf("%s%-*s%s", terminal_style(stdout, warning ? STYLE_YELLOW : STYLE_DIM), TOPIC_WIDTH, topic,
	       warning ? "" : terminal_style(stdout, STYLE_PLAIN));
	terminal_print_wrapped(text, TOPIC_WIDTH);
	printf("%s\n", terminal_style(stdout, STYLE_PLAIN));
}

static void print_title(const struct profile *profile)
{
	size_t width = terminal_width(stdout);
	g_autofree char *title = text_fit(profile->title, width ? width : TITLE_WIDTH);
	g_autofree char *folder = g_path_get_dirname(profile->inputs[0].path);
	g_autofree char *run = NULL;
	uint32_t processes = 0;

	for (uint32_t i = 0; i < profile->process_count; i++)
		processes += profile->processes[i].previous == PROFILE_NONE;
	/* A thread that execs is listed with each image. */
	uint32_t threads =
		profile->thread_count - MIN(profile->process_count - processes, profile->thread_count);
	run = g_strdup_printf("%s, %s process%s, %s thread%s; %s%s",
	                      text_duration(profile->until_ns - profile->from_ns).text,
	                      text_count(processes).text, processes == 1 ? "" : "es",
	                      text_count(threads).text, text_plural(threads),
	                      profile->input_count == 1 ? "in " : "first dump in ", folder);
	printf("%s%s%s\n", terminal_style(stdout, STYLE_BOLD), title, terminal_style(stdout, STYLE_PLAIN));
	report_topic("Run", run, false);
}

static void print_selection(const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct profile_event *event = &profile->events[view->event];
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t weight = 0, whole = unfiltered_weight(profile, view->event);

	for (uint32_t i = 0; i < profile->event_count; i++)
		if (i != view->event && i != event->clock && !profile->events[i].measure->derived &&
		    !event->measure->derived)
			g_string_append_printf(text, "%s%s", text->len ? ", " : "", profile->events[i].name);
	if (text->len && profile->heap.event != PROFILE_NONE)
		g_string_append(text, ", heap-peak, heap-live");
	if (text->len) {
		g_autofree char *others =
			g_strdup_printf("%s; --event shows the others: %s", event->name, text->str);

		report_topic("Event", others, false);
	}
	if (!*profile->filter)
		return;
	for (size_t i = 0; i < profile->sample_count; i++)
		weight += view_includes(profile, view->event, &profile->samples[i])
		                  ? profile->samples[i].weight
		                  : 0;
	g_string_printf(text, "%s keeps %s of %s (%s); shares below are of what it keeps", profile->filter,
	                text_weight(weight, event->unit).text, text_weight(whole, event->unit).text,
	                text_percent(weight, whole).text);
	report_topic("Filter", text->str, false);
}

/* What a line comes to if it gives no cause for doubt, which may be nothing; otherwise NULL. To be freed. */
static char *gist_of(const struct trust_line *line, const struct trust *trust)
{
	const struct event_totals *totals = &trust->totals;
	double gap_ns = fabs((double)trust->used_cpu_ns - trust->sampled_cpu_ns);

	if (line->warning)
		return NULL;
	if (!strcmp(line->topic, "CPU") &&
	    (!trust->sampled_cpu_ns || gap_ns <= SLIGHT_SHARE * trust->used_cpu_ns))
		return g_strndup(line->text, strcspn(line->text, ";"));
	if (!strcmp(line->topic, "Rate"))
		return strstr(line->text, " asked)")
		               ? NULL
		               : g_strdup_printf("%s sample%s",
		                                 text_count(totals->samples - totals->phase_samples).text,
		                                 text_plural(totals->samples - totals->phase_samples));
	if (!strcmp(line->topic, "Stacks") && trust->whole_share >= 0.99)
		return g_strdup_printf("stacks %s whole", text_percent(trust->whole_share, 1).text);
	if (!strcmp(line->topic, "Lost") && !trust->lost)
		return g_strdup("none lost");
	if (!strcmp(line->topic, "Cost") && trust->cost_ns < MAX(SLIGHT_COST_NS, trust->used_cpu_ns / 100))
		return g_strdup("");
	return NULL;
}

void report_trust(const struct view *view, bool brief)
{
	g_autoptr(GArray) lines = trust_lines(view->profile, view->event);
	struct trust trust = trust_figures(view->profile, view->event);
	g_autoptr(GString) gists = g_string_new(NULL);
	const char *topic = "Else";

	print_title(view->profile);
	for (guint i = 0; brief && i < lines->len;) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);
		g_autofree char *gist = gist_of(line, &trust);

		if (!gist) {
			i++;
			continue;
		}
		topic = strcmp(line->topic, "CPU") ? topic : "CPU";
		g_string_append_printf(gists, "%s%s", gists->len && *gist ? "; " : "", gist);
		g_array_remove_index(lines, i);
	}
	if (!strcmp(topic, "CPU"))
		report_topic(topic, gists->str, false);
	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		report_topic(line->topic, line->text, line->warning);
	}
	if (gists->len && strcmp(topic, "CPU") != 0)
		report_topic(topic, gists->str, false);
	if (view->event != PROFILE_NONE)
		print_selection(view);
}
