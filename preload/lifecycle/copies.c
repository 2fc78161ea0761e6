/* Finds the other copies, and settles which records. It asks of them only what release 0.1 does already. */
#include "lifecycle/copies.h"

#include <selfprof/profile.h>

#include "capture/profiler.h"
#include "common/base/dynamic.h"
#include "common/base/util.h"
#include "lifecycle/run.h"

static const struct link_map *in_charge;

static void *function_of(const struct link_map *map, const char *name)
{
	struct dynamic object = dynamic_open(map->l_addr, map->l_ld);

	return dynamic_find(&object, name);
}

/* A copy that has yet to decide whether to start does so in selfprof_stop, for good. Shown a run that is in a
 * sandbox, it decides against. */
static bool stands_down(const struct link_map *map)
{
	int (*status)(void) = function_of(map, "selfprof_status");
	int (*stop)(void) = status ? function_of(map, "selfprof_stop") : NULL;

	if (stop && status() != SELFPROF_STATUS_OFF)
		return false;
	if (stop)
		run_call_as_sandboxed(stop);
	return true;
}

static bool is_copy(const struct link_map *map)
{
	return function_of(map, "selfprof_status") != NULL;
}

static bool samples_heap(const struct link_map *map)
{
	return is_copy(map) && function_of(map, "malloc");
}

/* A later copy that samples the heap is started from here, as only the first gets the early call. */
static void defer_to_heap_copy(const struct link_map *self)
{
	for (const struct link_map *map = self->l_next; map && !in_charge; map = map->l_next) {
		void (*start)(void) = samples_heap(map) ? function_of(map, "__gmon_start__") : NULL;
		int (*status)(void) = start ? function_of(map, "selfprof_status") : NULL;

		if (!status)
			continue;
		store_release(profiler.state, PROFILER_OFF);
		start();
		in_charge = status() != SELFPROF_STATUS_OFF ? map : NULL;
		store_release(profiler.state, PROFILER_UNDECIDED);
	}
}

bool copies_give_way(bool preloaded)
{
	const struct link_map *map = _r_debug.r_map->l_next; /* the program may have stubs of these names */
	const struct link_map *self = dynamic_self();
	bool has_others = self && preloaded && run_has_other_preloads();
	bool outranks = has_others && samples_heap(self);

	for (; map && map != self && !in_charge; map = map->l_next)
		in_charge =
			is_copy(map) && !(outranks && !samples_heap(map) && stands_down(map)) ? map : NULL;
	if (has_others && !outranks && !in_charge)
		defer_to_heap_copy(self);
	for (map = has_others ? self->l_next : NULL; map && !in_charge; map = map->l_next)
		in_charge = stands_down(map) ? NULL : map;
	return in_charge != NULL;
}

void *copies_function(const char *name)
{
	return unlikely(in_charge) ? function_of(in_charge, name) : NULL;
}
