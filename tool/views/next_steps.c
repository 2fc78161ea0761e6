/* Prints the findings, each with a command that works when it is pasted. */
#include "dump/dump.h"
#include "profile/findings.h"
#include "views/sections.h"
#include <errno.h>
#include <string.h>

enum { MOST_NAMED_DUMPS = 8, LONGEST_COMMAND = 400 };

/* What cannot be printed as it is gives way to a word for the reader to replace. */
static void append_word(GString *line, const char *word, const char *placeholder)
{
	g_autofree char *quoted = text_is_safe(word) && !strstr(word, "\\x") ? text_shell_word(word) : NULL;

	g_string_append_printf(line, "%s%s%s", line->len ? " " : "", *word == '-' ? "./" : "",
	                       quoted ? quoted : placeholder);
}

/* Their folder, unless that would bring in other dumps. */
static void append_inputs(GString *line, const struct profile *profile)
{
	g_autofree char *folder = g_path_get_dirname(profile->inputs[0].path);
	g_autoptr(GPtrArray) all = dump_find((const char *[]){folder, NULL}, NULL);
	bool whole = all && all->len == profile->input_count;

	for (uint32_t i = 0; whole && i < profile->input_count; i++)
		whole = g_str_has_prefix(profile->inputs[i].path, folder) || !strcmp(folder, ".");
	if (whole)
		append_word(line, folder, "FOLDER");
	else if (profile->input_count > MOST_NAMED_DUMPS)
		g_string_append(line, " DUMP...");
	else
		for (uint32_t i = 0; i < profile->input_count; i++)
			append_word(line, profile->inputs[i].path, "DUMP");
}

/* The process that the run began with, if its command alone gives the run again. */
static const struct profile_process *process_to_rerun(const struct profile *profile)
{
	const struct profile_process *first = &profile->processes[0];

	for (uint32_t i = 1; i < profile->process_count; i++)
		if (profile->processes[i].parent == PROFILE_NONE &&
		    profile->processes[i].previous == PROFILE_NONE)
			return NULL;
	return first->can_rerun && first->rank < 0 && strlen(first->command) <= LONGEST_COMMAND ? first
	                                                                                        : NULL;
}

/* `event` is for a command that reads the dumps; NULL is their first. */
static void print_command(const struct report *report, const struct run_finding *finding, const char *event)
{
	bool records = !strcmp(finding->command, "record");
	const struct profile_process *first = &report->profile->processes[0];
	bool attaches =
		first->flags & SELFPROF_DUMP_OUTSIDE && first->ending == ENDING_RUNNING && !first->reaped_ns;
	const struct profile_process *process =
		records && !attaches ? process_to_rerun(report->profile) : NULL;
	g_autofree char *here = g_canonicalize_filename(".", NULL), *real = realpath(here, NULL);
	bool moves = process && *process->directory && g_strcmp0(process->directory, real) != 0;
	g_autofree char *self = moves && strchr(program_invocation_name, '/')
	                                ? g_canonicalize_filename(program_invocation_name, NULL)
	                                : g_strdup(program_invocation_name);
	g_autoptr(GString) line = g_string_new(NULL);

	if (moves) {
		g_string_append(line, "(cd");
		append_word(line, process->directory, "FOLDER");
		g_string_append(line, " &&");
	}
	append_word(line, self, "selfprof");
	g_string_append_printf(line, " %s%s%s", finding->command, *finding->options ? " " : "",
	                       finding->options);
	if (records && attaches) {
		g_string_append_printf(line, " -p %u", first->pid);
	} else if (records) {
		g_string_append_printf(line, " -- %s%s", process ? process->command : "COMMAND",
		                       moves ? ")" : "");
	} else {
		g_string_append(line, report->reading_options);
		if (event) {
			g_string_append(line, " --event");
			append_word(line, event, "EVENT");
		}
		append_inputs(line, report->profile);
	}
	printf("    %s%s%s\n", terminal_style(stdout, STYLE_BOLD), line->str,
	       terminal_style(stdout, STYLE_PLAIN));
}

void report_command_for_event(const struct report *report, const char *event)
{
	print_command(report, &(struct run_finding){.command = "report", .options = ""}, event);
}

void report_findings(const struct report *report)
{
	g_autoptr(GArray) findings = NULL;

	if (!report->reading_options || !report->event ||
	    !(event_is_clock(report->event) || report_is_wall(report)))
		return;
	findings = findings_new(report->view, report->tally);
	if (findings->len)
		putchar('\n');
	for (guint i = 0; i < findings->len; i++) {
		const struct run_finding *finding = &g_array_index(findings, struct run_finding, i);

		terminal_print_wrapped(finding->text, 0);
		putchar('\n');
		print_command(report, finding, report->view->event ? report->event->name : NULL);
	}
}
