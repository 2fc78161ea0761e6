/* Infers from a profile of CPU time that the program waited, and was not merely queueing for a CPU. */
#include "base/containers.h"
#include "base/readable.h"
#include "profile/finding_rules.h"
#include "profile/trust.h"

#define LEAST_WAIT_NS 100e6
/* How long a thread that lost its CPU may have queued for one: each time, and for each second that it ran. */
#define QUEUED_NS 25e6
#define QUEUED_FOR_EACH_USED 7
/* What each of the program's own threads adds to the first of those. */
#define TIME_SLICE_NS 4e6
/* No queue for a CPU is this long, so a longer gap between samples is a wait on any machine. */
#define LONGEST_QUEUE_NS 250e6
/* Threads that together use no more CPUs than this take turns. */
#define TAKING_TURNS_CPUS 1.25

struct gaps {
	uint64_t last_ns;
	double long_ns;
};

static void note_activity(struct gaps *gaps, uint64_t time_ns, uint64_t weight, uint32_t rivals)
{
	double gap_ns = (double)subtract_or_zero(time_ns, gaps->last_ns) -
	                (1.0 + QUEUED_FOR_EACH_USED + rivals) * weight;

	if (gap_ns > LONGEST_QUEUE_NS + QUEUED_NS * rivals)
		gaps->long_ns += gap_ns;
	gaps->last_ns = MAX(gaps->last_ns, time_ns);
}

/* CPU time that is in no sample leaves gaps too. */
static double less_unsampled(const struct rule_input *evidence, double gaps_ns)
{
	uint64_t used_ns = trust_figures(evidence->profile, evidence->event).used_cpu_ns;

	return gaps_ns -
	       (1.0 + QUEUED_FOR_EACH_USED) * subtract_or_zero(used_ns, evidence->tally->total.weight);
}

static double long_gaps_of_run(const struct rule_input *evidence)
{
	const struct profile *profile = evidence->profile;
	struct gaps gaps = {profile->from_ns, 0};

	for (size_t i = 0; i < profile->sample_count; i++)
		if (profile->samples[i].event == evidence->event)
			note_activity(&gaps, profile->samples[i].time_ns, profile->samples[i].weight, 0);
	note_activity(&gaps, profile->until_ns, 0, 0);
	return less_unsampled(evidence, gaps.long_ns);
}

/* These calls use so little CPU time that a sample in one stands for many waits. */
static bool is_seen_to_wait(const struct rule_input *evidence)
{
	return weight_under(evidence, "^(__)?(clock_)?nanosleep|^f(data)?sync$", NULL) >
	       0.002 * evidence->tally->total.weight;
}

/* On a busy machine a program that never waits is off the CPU too, so what it may have queued does not count.
 */
void off_cpu(const struct rule_input *evidence, const struct finding_rule *rule, struct measured *found)
{
	const struct profile *profile = evidence->profile;
	struct roots roots = sum_roots(profile);
	double used_ns = trust_figures(profile, evidence->event).used_cpu_ns;
	double elapsed_ns = roots.count == 1 ? profile->until_ns - profile->from_ns : roots.lifetimes_ns;
	double least_ns = MAX(LEAST_WAIT_NS, rule->least_share * elapsed_ns), queued_ns;

	if (evidence->wall || !covers_whole_lives(profile) || elapsed_ns - used_ns < least_ns)
		return;
	queued_ns = MIN(QUEUED_NS * roots.preemptions,
	                (is_seen_to_wait(evidence) ? 1 : QUEUED_FOR_EACH_USED) * used_ns);
	if (elapsed_ns - used_ns - queued_ns < least_ns &&
	    (roots.count > 1 || long_gaps_of_run(evidence) < least_ns))
		return;
	found->whole_ns = elapsed_ns;
	found->part_ns = elapsed_ns - used_ns;
	found->detail = g_strdup_printf(" %s of CPU in %s", text_duration(used_ns).text,
	                                text_duration(elapsed_ns).text);
}

struct thread_use {
	uint64_t cpu_ns;
	struct gaps gaps;
};

/* An array with an entry for each thread, to be freed. */
static struct thread_use *sum_threads(const struct rule_input *evidence)
{
	const struct profile *profile = evidence->profile;
	struct thread_use *uses = g_new0(struct thread_use, profile->thread_count + 1);

	for (uint32_t i = 0; i < profile->thread_count; i++)
		uses[i].gaps.last_ns = profile->threads[i].start_ns;
	for (const struct profile_sample *sample = profile->samples;
	     sample < profile->samples + profile->sample_count; sample++) {
		if (sample->event != evidence->event)
			continue;
		uses[sample->thread].cpu_ns += sample->weight;
		note_activity(&uses[sample->thread].gaps, sample->time_ns, sample->weight,
		              profile->thread_count);
	}
	for (uint32_t i = 0; i < profile->thread_count; i++)
		note_activity(&uses[i].gaps, profile->threads[i].end_ns, 0, profile->thread_count);
	return uses;
}

static bool is_seen_to_lock(const struct rule_input *evidence)
{
	return weight_under(evidence, CONTENDED_LOCKS, NULL) > 0.002 * evidence->tally->total.weight ||
	       weight_under(evidence, "pthread_(mutex|rwlock)_", NULL) > 0.03 * evidence->tally->total.weight;
}

/* A lock that is held for long costs its waiters no CPU time, and the process as a whole is never idle. It
 * shows as workers that share the work, yet run one at a time. The main thread may only be joining them. */
void taking_turns(const struct rule_input *evidence, const struct finding_rule *rule, struct measured *found)
{
	const struct profile *profile = evidence->profile;
	g_autofree struct thread_use *uses = sum_threads(evidence);
	double busiest_ns = 0, cpu_ns = 0, lives_ns = 0, longest_ns = 0, gaps_ns = 0, queued_ns;
	uint32_t workers = 0;

	for (uint32_t i = 0; i < profile->thread_count; i++)
		busiest_ns = MAX(busiest_ns, uses[i].cpu_ns);
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		const struct profile_thread *thread = &profile->threads[i];

		if (thread_is_main(profile, thread) || uses[i].cpu_ns < busiest_ns / 3)
			continue;
		workers++;
		cpu_ns += uses[i].cpu_ns;
		gaps_ns += uses[i].gaps.long_ns;
		lives_ns += thread->end_ns - thread->start_ns;
		longest_ns = MAX(longest_ns, thread->end_ns - thread->start_ns);
	}
	if (evidence->wall || !covers_whole_lives(profile) || workers < 2 || cpu_ns < LEAST_NS ||
	    cpu_ns < 0.75 * evidence->tally->total.weight || cpu_ns > TAKING_TURNS_CPUS * longest_ns)
		return;
	/* Workers that get under one CPU between them queue for each other so much the longer. */
	queued_ns = (QUEUED_NS + TIME_SLICE_NS * workers) * MAX(1, longest_ns / cpu_ns) *
	            sum_roots(profile).preemptions;
	if (is_seen_to_lock(evidence))
		queued_ns = 0;
	/* Go moves even a lone goroutine from thread to thread. */
	if (MAX(lives_ns - cpu_ns - queued_ns, less_unsampled(evidence, gaps_ns)) <
	            MAX(LEAST_WAIT_NS, rule->least_share * lives_ns) ||
	    weight_under(evidence, "^runtime\\.(goexit|main$)", NULL))
		return;
	found->whole_ns = lives_ns;
	found->part_ns = lives_ns - cpu_ns;
	found->detail =
		g_strdup_printf(" %u threads that together used %.1f CPUs", workers, cpu_ns / longest_ns);
}
