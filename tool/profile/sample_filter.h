/* Narrows a profile in place, and groups its samples. docs/commands.md has the syntax. */
#ifndef SELFPROF_TOOL_SAMPLE_FILTER_H
#define SELFPROF_TOOL_SAMPLE_FILTER_H

#include "profile/profile.h"

/* Each member may be NULL. A list's entries are alternatives, except labels with different keys. */
struct filter {
	char **labels, **threads, **processes, **focus, **ignore;
	const char *time;
};

/* Fails only on a pattern or a range that makes no sense; one that matches nothing is no error. */
bool profile_filter(struct profile *profile, const struct filter *filter, GError **error);

/* heap_settle, by the filter's range and processes. It comes before profile_derive. */
bool profile_settle_heap(struct profile *profile, const struct filter *filter, GError **error);

/* The one or two bounds in a value of --time, for g_strfreev. */
char **profile_split_range(const char *text);

/* Sets `flag` in `flags` for each function that a pattern matches, as in --focus. */
bool profile_flag_functions(const struct profile *profile, const char *typed, uint8_t flag, uint8_t *flags,
                            GError **error);

/* The set of the profile's function names that any of `patterns` matches, as in --focus. */
GHashTable *profile_names_matching(const struct profile *profile, char *const *patterns);

/* Puts a FUNCTION_GROUP marker for each of `groups` at the root of every sample's stack, the first
 * outermost. */
bool profile_group(struct profile *profile, char *const *groups, GError **error);

#define GROUP_NAMES \
	"thread, thread-name, process, program, rank, host, module, state, label, label:KEY, time or time:STEP"

/* "1.5s", "200ms", "2m"; a bare number is seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

#endif
