/* A track is one thread's samples of one event, in order of time: what a viewer shows as a row or a tab. */
#ifndef SELFPROF_TOOL_TRACKS_H
#define SELFPROF_TOOL_TRACKS_H

#include "profile/view.h"

struct track {
	uint32_t event, thread;
	const struct profile_sample **samples;
	size_t count;
	uint64_t weight;
};

/* An array of struct track, which frees their samples. It begins with the view's event, with a track for
 * each selected thread, empty or not. Unless that event was chosen, the other events' tracks follow. */
GArray *tracks_new(const struct view *view);

#endif
