/* The overview's word on elapsed time: how parallel the run was, and whether CPU time points the wrong way.
 */
#include "profile/derived_trust.h"
#include "profile/elapsed.h"
#include "profile/own_code.h"
#include "views/sections.h"

/* By this much the top function by elapsed time must lead the top one by CPU time, for that to be no chance.
 */
#define CLEAR_LEAD 1.05
#define LEAST_LEAD_NS 10e6
/* Less is too few samples to go by. */
#define LEAST_CPU_NS 30e6

struct standing {
	uint64_t cpu_ns, elapsed_ns;
};

/* For each function, as the overview's first table charges it. */
static struct standing *rank_functions(const struct report *report, const struct timeshare *timeshare)
{
	const struct profile *profile = report->profile;
	struct standing *standings = g_new0(struct standing, profile->function_count + 1);
	g_autofree uint32_t *charged =
		own_functions_of_stacks(profile, profile->has_own_code && report->view->frames != FRAMES_ALL);
	const struct profile_sample *shares = (const struct profile_sample *)timeshare->samples->data;

	for (guint i = 0; i < timeshare->samples->len; i++)
		standings[charged[shares[i].stack]].elapsed_ns += shares[i].weight;
	for (size_t i = 0; i < report->tally->count; i++) {
		const struct tally_entry *entry = &report->tally->entries[i];

		if (profile->activities[entry->activity].kind == WAIT_NONE)
			standings[charged[entry->stack]].cpu_ns += entry->amount.weight;
	}
	return standings;
}

void report_elapsed_leader(const struct report *report, const struct timeshare *timeshare)
{
	g_autofree struct standing *standings = rank_functions(report, timeshare);
	g_autofree char *text = NULL;
	uint32_t by_cpu = 0, by_elapsed = 0;
	uint64_t cpu_ns = 0;

	for (uint32_t i = 0; i < report->profile->function_count; i++) {
		by_cpu = standings[i].cpu_ns > standings[by_cpu].cpu_ns ? i : by_cpu;
		by_elapsed = standings[i].elapsed_ns > standings[by_elapsed].elapsed_ns ? i : by_elapsed;
		cpu_ns += standings[i].cpu_ns;
	}
	if (standings[by_elapsed].elapsed_ns < CLEAR_LEAD * standings[by_cpu].elapsed_ns + LEAST_LEAD_NS)
		return;
	text = g_strdup_printf(
		"By elapsed time the top function is not %s but %s, with %.0f%% of the run and %.0f%% of the CPU time. To see what makes the run long:",
		report_name(report, by_cpu), report_name(report, by_elapsed),
		100.0 * standings[by_elapsed].elapsed_ns / timeshare->figures.elapsed,
		100.0 * standings[by_elapsed].cpu_ns / cpu_ns);
	putchar('\n');
	terminal_print_wrapped(text, 0);
	putchar('\n');
	report_command_for_event(report, elapsed_time.name);
}

bool report_parallelism(const struct report *report, struct timeshare *timeshare)
{
	g_autofree char *text = NULL;

	if (!report->reading_options || report->profile->thread_count < 2 || !report->tally->count ||
	    !(event_is_clock(report->event) || report_is_wall(report)))
		return false;
	*timeshare = timeshare_new(report->profile);
	if (timeshare->figures.cpu < LEAST_CPU_NS) {
		timeshare_clear(timeshare);
		return false;
	}
	text = parallelism_text(timeshare->figures);
	report_topic("Elapsed", text, false);
	return true;
}
