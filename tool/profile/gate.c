/* Decides the gate, or finds why the two profiles cannot decide it. */
#include "profile/gate.h"
#include "base/cli.h"
#include "base/containers.h"
#include "base/readable.h"
#include "profile/derived_trust.h"
#include "profile/sample_filter.h"
#include <inttypes.h>
#include <math.h>
#include <signal.h>

/* A pass has to rule out, by this many standard deviations, a total of this many times the allowed one. */
#define PASS_SIGMAS 3.0
#define PASS_FACTOR 2.0

/* A function with fewer samples than this can be missing from the other run by chance. */
#define SURELY_SEEN 10

/* Growth may hide in time that is in no sample, once that is this much more of the run than before. */
#define UNSAMPLED_SHARE 0.15

#define PARTIAL_HINT "or add --partial if that is expected"
#define MORE_SAMPLES "record more work, or at a higher rate (-F, --heap-period)"

static bool G_GNUC_PRINTF(3, 4) refuse(GError **error, const struct gate_side *side, const char *format, ...)
{
	g_autofree char *cause = NULL;
	va_list arguments;

	va_start(arguments, format);
	cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return cli_set_error(error, "the gate cannot judge%s%s: %s", side ? " " : "", side ? side->path : "",
	                     cause);
}

static struct trust trust_of(const struct gate_side *side)
{
	return trust_figures(side->view->profile, side->view->event);
}

static bool has_samples(const struct gate_side *side, GError **error)
{
	struct event_totals totals = trust_of(side).totals;

	return totals.samples > totals.phase_samples ||
	       refuse(error, side, "it has no samples; check that the program ran, and " MORE_SAMPLES);
}

static bool is_intact(const struct gate_side *side, GError **error)
{
	const struct profile *profile = side->view->profile;

	if (profile->warnings->len)
		return refuse(error, side, "it is incomplete (%s); record it again",
		              (const char *)profile->warnings->pdata[0]);
	if (profile->heap.unfollowed_blocks && profile->events[side->view->event].measure->of_heap)
		return refuse(error, side,
		              "some of its blocks were not followed; record it with a longer --heap-period");
	for (uint32_t i = 0; i < profile->process_count; i++)
		if (profile->processes[i].stop)
			return refuse(error, side, "it is incomplete because %s; record it again",
			              stop_reason(profile->processes[i].stop));
	return true;
}

/* An image's dumps are loaded in order, so none is missing if each one's number is the count so far. */
static bool has_all_dumps(const struct gate_side *side, GError **error)
{
	const struct profile *profile = side->view->profile;
	g_autofree uint32_t *counts = g_new0(uint32_t, profile->process_count);

	for (const struct input *input = profile->inputs; input < profile->inputs + profile->input_count;
	     input++)
		if (input->sequence != counts[input->process]++)
			return refuse(
				error, side,
				"some dumps of process %" PRIu32
				" are missing; record without --keep and name the whole folder, " PARTIAL_HINT,
				profile->processes[input->process].pid);
	return true;
}

static bool is_outermost(const struct profile_process *process)
{
	return process->flags & SELFPROF_DUMP_FIRST;
}

/* Programs' names are no part of it, since the two sides may be builds with different names. */
static uint64_t ending_key(const struct profile_process *process)
{
	return index_pair(process->ending << 1 | is_outermost(process),
	                  process->ending == ENDING_EXITED ? process->exit_status : 0);
}

/* The last image of each process that bears on the total and did not exit with 0. */
static GPtrArray *odd_endings(const struct profile *profile)
{
	g_autofree bool *replaced = g_new0(bool, profile->process_count);
	GPtrArray *odd = g_ptr_array_new();

	for (uint32_t i = 0; i < profile->process_count; i++)
		if (profile->processes[i].previous != PROFILE_NONE)
			replaced[profile->processes[i].previous] = true;
	for (uint32_t i = 0; i < profile->process_count; i++) {
		struct profile_process *process = &profile->processes[i];

		if (!replaced[i] && (process->selected || is_outermost(process)) &&
		    (process->ending != ENDING_EXITED || process->exit_status))
			g_ptr_array_add(odd, process);
	}
	return odd;
}

static uint32_t count_of(GHashTable *counts, const struct profile_process *process)
{
	uint32_t count = index_map_get(counts, ending_key(process));

	return count == INDEX_MISSING ? 0 : count;
}

static uint32_t count_in(GHashTable *counts, const struct profile_process *process)
{
	return index_map_put(counts, ending_key(process), count_of(counts, process) + 1);
}

static char *describe_ending(const struct profile_process *process)
{
	switch (process->ending) {
	case ENDING_EXITED:
		return g_strdup_printf("exited with status %d", process->exit_status);
	case ENDING_EXECED:
		return g_strdup("went on as a program that was not profiled");
	case ENDING_RUNNING:
		return g_strdup("had not ended");
	case ENDING_UNSEEN:
		return g_strdup(
			"ended in a way that only `selfprof record` can see, and only for its own command");
	case ENDING_ABRUPT:
		return process->fatal_signal
		               ? g_strdup_printf("was ended by signal %d", process->fatal_signal)
		               : g_strdup("crashed or was killed");
	default:
		return g_strdup("went on in a dump that is missing");
	}
}

/* A server is ended by a signal in every run, which is no sign of lost work unless the later run is far
 * shorter. */
static bool looks_like_crash(const struct gate *gate, const struct profile_process *process)
{
	int signal = process->fatal_signal;

	return (process->ending == ENDING_ABRUPT || process->ending == ENDING_UNSEEN) &&
	       (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	        signal == SIGABRT ||
	        trust_of(&gate->after).totals.weight < trust_of(&gate->before).totals.weight / 2);
}

/* Helpers that fail or are killed are part of many a healthy run, so only endings that the other run lacks
 * count. With `strict`, the run's own process may not crash even if the other's did. */
static bool ended_alike(const struct gate *gate, const struct gate_side *side, const struct gate_side *other,
                        bool strict, GError **error)
{
	g_autoptr(GPtrArray) ours = odd_endings(side->view->profile);
	g_autoptr(GPtrArray) theirs = odd_endings(other->view->profile);
	g_autoptr(GHashTable) our_counts = index_map_new();
	g_autoptr(GHashTable) their_counts = index_map_new();

	for (guint i = 0; i < theirs->len; i++)
		count_in(their_counts, theirs->pdata[i]);
	for (guint i = 0; i < ours->len; i++) {
		const struct profile_process *process = ours->pdata[i];
		bool unlike = count_in(our_counts, process) >
		              (1 + gate->comparison->model.run_share) * count_of(their_counts, process);
		g_autofree char *ending = NULL;

		if (!unlike && !(strict && is_outermost(process) && looks_like_crash(gate, process)))
			continue;
		ending = describe_ending(process);
		return refuse(
			error, side,
			"%s (%" PRIu32
			") %s%s%s, so it may have done only part of the work; record a run that finishes, " PARTIAL_HINT,
			process->program, process->pid, ending, unlike ? ", unlike in " : "",
			unlike ? other->path : "");
	}
	return true;
}

static bool grew_too_much(const struct gate *gate, struct change change)
{
	return change_of(change) - noise_of(&gate->comparison->model, change, TOTAL_SIGMAS) >
	       gate->allowed * gate->comparison->total.before.weight;
}

static double unsampled_share(const struct trust *trust)
{
	return trust->used_cpu_ns ? (double)subtract_or_zero(trust->used_cpu_ns, trust->sampled_cpu_ns) /
	                                    trust->used_cpu_ns
	                          : 0;
}

static double lost_share(const struct trust *trust)
{
	return trust->lost / ((double)trust->lost + trust->totals.samples);
}

static bool was_sampled_as_fully(const struct gate *gate, GError **error)
{
	struct trust before = trust_of(&gate->before), after = trust_of(&gate->after);
	double more = unsampled_share(&after) - unsampled_share(&before);
	struct change at_worst = gate->comparison->total;
	uint64_t hidden_ns =
		hidden_lock_waits(&gate->after.view->profile->events[gate->after.view->event], &after);

	if (hidden_ns)
		return refuse(
			error, &gate->after,
			"%s of its waits were not seen, and may be for locks; cure what `selfprof report` says of it, and record it again",
			text_duration(hidden_ns).text);
	if (lost_share(&after) - lost_share(&before) > UNSAMPLED_SHARE)
		return refuse(error, &gate->after, "%s of its samples were lost; record it again",
		              text_percent(lost_share(&after), 1).text);
	if (!after.sampled_cpu_ns || more <= UNSAMPLED_SHARE)
		return true;
	at_worst.after.weight += more * after.used_cpu_ns;
	if (change_of(at_worst) <= gate->allowed * at_worst.before.weight)
		return true;
	return refuse(
		error, &gate->after,
		"%s of its CPU time is in no sample; cure what `selfprof report` says of it, and record it again",
		text_percent(unsampled_share(&after), 1).text);
}

/* A function that --focus matched and that the later run lacks, if the rest of the run has gained enough to
 * hold half of it; or NULL. */
static const char *renamed_focus(const struct gate *gate)
{
	g_autoptr(GHashTable) matched = profile_names_matching(gate->before.view->profile, gate->focus);
	const GArray *rows = gate->comparison->functions;
	const struct view *before = gate->before.view, *after = gate->after.view;
	double gained = (double)unfiltered_weight(after->profile, after->event) -
	                unfiltered_weight(before->profile, before->event) -
	                change_of(gate->comparison->total);

	for (guint i = 0; i < rows->len; i++) {
		const struct function_change *row = &g_array_index(rows, struct function_change, i);

		if (row->total.before.samples >= SURELY_SEEN && !row->total.after.samples &&
		    gained > row->total.before.weight / 2.0 && g_hash_table_contains(matched, row->name))
			return row->name;
	}
	return NULL;
}

/* Next to no contention is a result, and so is a leak that is gone, where next to no time is a sign of
 * trouble. */
static bool is_next_to_nothing(const struct gate *gate)
{
	const struct comparison *comparison = gate->comparison;
	const struct view *view = gate->after.view;

	return comparison->total.after.weight < SURELY_SEEN * comparison->model.finest_ns &&
	       (!view->profile->events[view->event].measure->of_heap || change_of(comparison->total) <= 0);
}

static bool filter_still_matches(const struct gate *gate, GError **error)
{
	const struct view *view = gate->after.view;
	const char *filter = view->profile->filter, *gone;

	if (is_next_to_nothing(gate) && (!*filter || !view->profile->events[view->event].totals.samples))
		return true;
	if (!gate->comparison->total.after.samples && *filter)
		return refuse(
			error, &gate->after,
			"none of its samples passes %s; if the code was renamed, match both names; if it is gone, drop this gate",
			filter);
	if (!gate->comparison->total.after.samples)
		return refuse(error, &gate->after, "its threads were only idle; add --idle to compare that");
	gone = gate->focus ? renamed_focus(gate) : NULL;
	return !gone ||
	       refuse(error, &gate->after,
	              "it lacks %s, and has grown outside %s; if the function was renamed, match both names; if it is gone, leave it out",
	              gone, filter);
}

/* A program that does nothing still gets a sample or two as it starts. One wait, though, can be a whole run.
 */
static bool did_some_work(const struct gate *gate, GError **error)
{
	struct event_totals totals = trust_of(&gate->after).totals;
	const struct profile_event *events = gate->after.view->profile->events;
	uint64_t samples = totals.samples - totals.phase_samples;

	if (samples >= SURELY_SEEN ||
	    events[event_as_recorded(events, gate->after.view->event)].measure->waits)
		return true;
	return refuse(error, &gate->after,
	              "it has only %" PRIu64 " sample%s; check that the program ran, and " MORE_SAMPLES,
	              samples, text_plural(samples));
}

static bool has_enough_samples(const struct gate *gate, GError **error)
{
	const struct noise_model *model = &gate->comparison->model;
	struct change total = gate->comparison->total;

	if (!is_next_to_nothing(gate) &&
	    greatest_ratio(model, total, PASS_SIGMAS) > PASS_FACTOR * (1 + gate->allowed))
		return refuse(error, NULL,
		              "%s and %s samples are too few to rule out even a large growth; " MORE_SAMPLES,
		              text_count(total.before.samples).text, text_count(total.after.samples).text);
	return true;
}

/* Work missing from the earlier run can only fake a failure, and from the later run only a pass. */
enum gate_verdict gate_judge(const struct gate *gate, GError **error)
{
	bool failed = grew_too_much(gate, gate->comparison->total);
	const struct gate_side *suspect = failed ? &gate->before : &gate->after;
	const struct gate_side *other = failed ? &gate->after : &gate->before;

	if (!is_intact(suspect, error) ||
	    (!gate->partial && (!ended_alike(gate, suspect, other, !failed, error) ||
	                        (has_all_dumps(other, NULL) && !has_all_dumps(suspect, error)))) ||
	    !has_samples(&gate->before, error) || !has_samples(&gate->after, error))
		return GATE_UNDECIDED;
	if (failed)
		return GATE_FAILED;
	return was_sampled_as_fully(gate, error) && filter_still_matches(gate, error) &&
	                       has_enough_samples(gate, error) && did_some_work(gate, error)
	               ? GATE_PASSED
	               : GATE_UNDECIDED;
}
