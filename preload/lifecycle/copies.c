/* Finds the other copies, and settles which records. It asks of them only what release 0.1 does already. */
#include "lifecycle/copies.h"

#include <selfprof/profile.h>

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

bool copies_give_way(bool preloaded)
{
	const struct link_map *map = _r_debug.r_map->l_next; /* the program may have stubs of these names */

	for (; map && map->l_ld != _DYNAMIC && !in_charge; map = map->l_next)
		in_charge = function_of(map, "selfprof_status") ? map : NULL;
	if (!in_charge && map && preloaded && run_has_other_preloads())
		for (map = map->l_next; map && !in_charge; map = map->l_next)
			in_charge = stands_down(map) ? NULL : map;
	return in_charge != NULL;
}

void *copies_function(const char *name)
{
	return unlikely(in_charge) ? function_of(in_charge, name) : NULL;
}
