/* The table of derived events, and the merging of their samples into the profile. */
#include "profile/derived.h"
#include "base/cli.h"
#include "base/time_sort.h"
#include "profile/heap_levels.h"
#include "profile/loading.h"
#include "profile/lock_holders.h"
#include "profile/lulls.h"

#define HEAP_NEED "the heap; record with `selfprof record --heap`"

struct derivation {
	const struct measure *measure;
	uint32_t (*origin)(const struct profile *profile);
	GArray *(*samples_new)(struct profile *profile);
	const char *need;
};

static uint32_t first_clock(const struct profile *profile)
{
	for (uint32_t event = 0; profile->thread_count && event < profile->event_count; event++)
		if (event_is_clock(&profile->events[event]))
			return event;
	return PROFILE_NONE;
}

static uint32_t wall_or_clock(const struct profile *profile)
{
	uint32_t wall = profile_wall_event(profile);

	return wall != PROFILE_NONE && profile->thread_count ? wall : first_clock(profile);
}

static uint32_t heap_event(const struct profile *profile)
{
	return profile->heap.event;
}

static GArray *elapsed_samples_new(struct profile *profile)
{
	struct timeshare timeshare = timeshare_new(profile);
	GArray *samples = g_array_ref(timeshare.samples);

	lulls_explain(profile, &timeshare);
	profile->parallelism = timeshare.figures;
	timeshare_clear(&timeshare);
	return samples;
}

static const struct derivation derivations[] = {
	{&elapsed_time, wall_or_clock, elapsed_samples_new,
         "CPU time or wall time; record without -e, or with --wall"},
	{&time_behind_holders, profile_wall_event, lock_holder_samples_new,
         "waits; record with `selfprof record --wall`"},
	{&heap_at_peak, heap_event, heap_peak_samples_new, HEAP_NEED},
	{&heap_live, heap_event, heap_live_samples_new, HEAP_NEED},
};

static void merge_in(struct profile *profile, struct profile_sample *added, size_t count)
{
	size_t old = profile->sample_count, at = old + count;

	SORT_BY_TIME(added, count);
	/* As ARRAY_ADD expects. */
	profile->samples = g_renew(struct profile_sample, profile->samples, (size_t)1 << g_bit_storage(at));
	profile->sample_count = at;
	while (count) {
		bool older = old && profile->samples[old - 1].time_ns > added[count - 1].time_ns;

		profile->samples[--at] = older ? profile->samples[--old] : added[--count];
	}
}

static bool can_add(const struct profile *profile, const struct derivation *derivation)
{
	return derivation->origin(profile) != PROFILE_NONE && profile->event_count < PROFILE_MAX_EVENTS &&
	       profile_event_of(profile, derivation->measure) == PROFILE_NONE;
}

static void add_event(struct profile *profile, const struct derivation *derivation)
{
	g_autoptr(GArray) array = derivation->samples_new(profile);
	struct profile_sample *samples = (struct profile_sample *)array->data;
	uint32_t origin = derivation->origin(profile),
		 clock = derivation->measure->of_heap ? PROFILE_NONE : first_clock(profile);
	struct profile_event event = {profile_text(profile, derivation->measure->name),
	                              profile->events[origin].unit,
	                              derivation->measure,
	                              profile->events[origin].source,
	                              .period =
	                                      profile->events[clock == PROFILE_NONE ? origin : clock].period,
	                              .clock = PROFILE_NONE,
	                              .origin = origin};
	size_t kept = 0;

	for (guint i = 0; i < array->len; i++) {
		samples[i].event = profile->event_count;
		if (!samples[i].weight)
			continue;
		totals_add_sample(&event.totals, &samples[i], sample_is_placeholder(&samples[i]));
		samples[kept++] = samples[i];
	}
	ARRAY_ADD(profile->events, profile->event_count, event);
	merge_in(profile, samples, kept);
}

bool profile_derive(struct profile *profile, const char *name, GError **error)
{
	if (!g_ascii_strcasecmp(name, "heap-allocated") && profile->heap.event == PROFILE_NONE)
		return cli_set_error(error, "the event heap-allocated needs a recording of " HEAP_NEED);
	for (size_t i = 0; i < G_N_ELEMENTS(derivations); i++) {
		if (g_ascii_strcasecmp(name, derivations[i].measure->name) != 0)
			continue;
		if (!can_add(profile, &derivations[i]))
			return cli_set_error(error, "the event %s needs a recording of %s",
			                     derivations[i].measure->name, derivations[i].need);
		add_event(profile, &derivations[i]);
	}
	return true;
}

static bool is_worth_adding(const struct profile *profile, const struct derivation *derivation)
{
	return can_add(profile, derivation) &&
	       (derivation->measure != &time_behind_holders || profile->lock_count);
}

void profile_derive_all(struct profile *profile)
{
	for (size_t i = 0; i < G_N_ELEMENTS(derivations); i++)
		if (is_worth_adding(profile, &derivations[i]))
			add_event(profile, &derivations[i]);
}

void derived_list(const struct profile *profile, GString *names)
{
	for (size_t i = 0; i < G_N_ELEMENTS(derivations); i++)
		if (is_worth_adding(profile, &derivations[i]))
			g_string_append_printf(names, ", %s", derivations[i].measure->name);
}
