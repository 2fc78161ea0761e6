/* Counter readings as comma-separated values. */
#include "base/cli.h"
#include "formats/formats.h"
#include <inttypes.h>
#include <string.h>

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
static void write_cell(FILE *out, const char *text)
{
	bool formula = strspn(text + strspn(text, " "), "=+-@");
	bool quoted = formula || strpbrk(text, "\",; ");

	fputs(formula ? "\"'" : quoted ? "\"" : "", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputs(quoted ? "\"" : "", out);
}

bool csv_write(const struct view *view, FILE *out, GError **error)
{
	const struct profile *profile = view->profile;
	const char *only =
		view->event_chosen && !view->counter ? profile->events[view->event].name : view->counter;

	(void)error;
	if (!profile->counter_count)
		cli_warn(
			"this run counted nothing, so the table is empty; record with SELFPROF_COUNTERS=page-faults, for one");
	fputs("time_s,pid,event,value\n", out);
	for (size_t i = 0; i < profile->reading_count && !ferror(out); i++) {
		const struct profile_reading *reading = &profile->readings[i];
		const char *name = profile->counters[reading->counter].name;

		if (only && name != only)
			continue;
		fprintf(out, "%.6f,%" PRIu32 ",", reading->time_ns / 1e9,
		        profile->processes[reading->process].pid);
		write_cell(out, name);
		fprintf(out, ",%" PRIu64 "\n", reading->value);
	}
	return true;
}
