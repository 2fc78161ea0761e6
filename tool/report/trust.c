/* The report's opening: what ran, and how far to trust the profile. */
#include "profile/trust.h"
#include "report/report.h"
#include <inttypes.h>
#include <string.h>

enum { TOPIC_WIDTH = 8, TITLE_WIDTH = 200 };

static void print_line(const char *topic, const char *text, bool warning)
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
	print_line("Run", run, false);
}

static void print_selection(const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct event *event = &profile->events[view->event];
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t weight = 0, whole = trust_figures(profile, view->event).totals.weight;

	for (uint32_t i = 0; i < profile->event_count; i++)
		if (i != view->event && i != event->clock)
			g_string_append_printf(text, "%s%s", text->len ? ", " : "", profile->events[i].name);
	if (text->len) {
		g_autofree char *others =
			g_strdup_printf("%s; --event shows the others: %s", event->name, text->str);

		print_line("Event", others, false);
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
	print_line("Filter", text->str, false);
}

void report_trust(const struct view *view)
{
	g_autoptr(GArray) lines = trust_lines(view->profile, view->event);

	print_title(view->profile);
	for (guint i = 0; i < lines->len; i++) {
		const struct trust_line *line = &g_array_index(lines, struct trust_line, i);

		print_line(line->topic, line->text, line->warning);
	}
	if (view->event != PROFILE_NONE)
		print_selection(view);
}
