/* The JSON that `selfprof info --json` prints, and that the json export begins with. */
#ifndef SELFPROF_TOOL_SUMMARY_H
#define SELFPROF_TOOL_SUMMARY_H

#include "profile/view.h"
#include <jansson.h>

json_t *summary_json(const struct view *view);

/* null for PROFILE_NONE. */
static inline json_t *json_index(uint32_t index)
{
	return index == PROFILE_NONE ? json_null() : json_integer(index);
}

static inline json_t *json_count(uint64_t count)
{
	return json_integer(MIN(count, INT64_MAX));
}

#endif
