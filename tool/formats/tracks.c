/* Splits samples by event and thread. */
#include "formats/tracks.h"

#include "base/containers.h"

static void track_clear(void *track)
{
	g_free(((struct track *)track)->samples);
}

static void add_tracks(GArray *tracks, const struct profile *profile, uint32_t event, bool empty_too)
{
	g_autofree struct track *by_thread = g_new0(struct track, profile->thread_count + 1);

	for (size_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		struct track *track = &by_thread[sample->thread];

		if (!view_includes(profile, event, sample))
			continue;
		ARRAY_ADD(track->samples, track->count, sample); /* NOLINT(bugprone-sizeof-expression) */
		track->weight += sample->weight;
	}
	for (uint32_t i = 0; i < profile->thread_count; i++) {
		by_thread[i].event = event;
		by_thread[i].thread = i;
		if (by_thread[i].count || (empty_too && profile->threads[i].selected))
			g_array_append_val(tracks, by_thread[i]);
	}
}

/* Wall time has its clock's samples, which would otherwise be there twice. */
static bool is_part_of_wall_time(const struct profile *profile, uint32_t event)
{
	for (uint32_t i = 0; i < profile->event_count; i++)
		if (profile->events[i].clock == event)
			return true;
	return false;
}

GArray *tracks_new(const struct view *view)
{
	const struct profile *profile = view->profile;
	GArray *tracks = g_array_new(false, false, sizeof(struct track));

	g_array_set_clear_func(tracks, track_clear);
	add_tracks(tracks, profile, view->event, true);
	for (uint32_t event = 0; event < profile->event_count && !view->event_chosen; event++)
		if (event != view->event && !is_part_of_wall_time(profile, event))
			add_tracks(tracks, profile, event, false);
	return tracks;
}
