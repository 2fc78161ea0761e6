/* The trust lines of the events elapsed and lock-holder. */
#include "profile/derived_trust.h"
#include "base/containers.h"
#include "base/readable.h"

enum { FEW_LOOKS = 20 };

#define SLIGHT_SHARE 0.005
#define DOUBTFUL_SHARE 0.15

char *parallelism_text(struct parallelism figures)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "mean parallelism %.2f; serial for %s of the run",
	                figures.elapsed ? (double)figures.cpu / figures.elapsed : 0,
	                text_percent(figures.serial, figures.elapsed).text);
	if (figures.nothing_running > SLIGHT_SHARE * figures.elapsed)
		g_string_append_printf(text, ", and nothing ran for %s",
		                       text_percent(figures.nothing_running, figures.elapsed).text);
	return g_string_free(text, FALSE);
}

static struct trust_line trust_elapsed(const struct profile *profile, const struct trust *origin)
{
	g_autofree char *figures = parallelism_text(profile->parallelism);
	uint64_t unsampled_ns = subtract_or_zero(origin->used_cpu_ns, origin->sampled_cpu_ns);
	bool unsampled = MIN(unsampled_ns, profile->parallelism.nothing_running) >
	                 DOUBTFUL_SHARE * profile->parallelism.elapsed;
	bool paused = false;

	for (uint32_t i = 0; i < profile->process_count; i++)
		paused |= profile->processes[i].controlled || profile->processes[i].has_gap ||
		          profile->processes[i].stop;
	paused &= profile->parallelism.nothing_running > SLIGHT_SHARE * profile->parallelism.elapsed;
	return (struct trust_line){"Elapsed",
	                           g_strconcat(figures,
	                                       paused      ? "; that includes any time when recording was off"
	                                       : unsampled ? "; that includes CPU time that is in no sample"
	                                                   : "",
	                                       NULL),
	                           paused || unsampled};
}

uint64_t hidden_lock_waits(const struct profile_event *event, const struct trust *origin)
{
	uint64_t unseen_ns = origin->totals.walk_weight[SELFPROF_WALK_NOT_SEEN];

	return event->measure == &time_behind_holders && unseen_ns > event->totals.weight &&
	                       unseen_ns > DOUBTFUL_SHARE * origin->totals.weight
	               ? unseen_ns
	               : 0;
}

static struct trust_line trust_holders(const struct profile *profile, const struct profile_event *event,
                                       const struct trust *origin)
{
	uint64_t hidden_ns = hidden_lock_waits(event, origin);
	const struct event_totals *totals = &event->totals;
	bool unknown = totals->phase_weight > DOUBTFUL_SHARE * totals->weight;
	bool few = totals->weight < FEW_LOOKS * profile->events[event->origin].period;

	if (hidden_ns)
		return (struct trust_line){
			"Locks",
			g_strdup_printf("cannot tell: %s of waits were not seen, and may be for locks",
		                        text_duration(hidden_ns).text),
			true};
	if (!totals->weight)
		return (struct trust_line){"Locks", g_strdup("no thread was seen to wait for a lock"), false};
	return (struct trust_line){
		"Locks",
		g_strdup_printf("threads waited %s for %s lock%s; the holder is not known for %s of that%s",
	                        text_duration(totals->weight).text, text_count(profile->lock_count).text,
	                        text_plural(profile->lock_count),
	                        text_percent(totals->phase_weight, totals->weight).text,
	                        few ? "; too little to tell the holders' shares" : ""),
		unknown || few};
}

struct trust_line derived_trust(const struct profile *profile, const struct profile_event *event,
                                const struct trust *origin)
{
	return event->measure == &elapsed_time ? trust_elapsed(profile, origin)
	                                       : trust_holders(profile, event, origin);
}
