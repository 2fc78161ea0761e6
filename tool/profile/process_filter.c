/* A value is tried on commands and titles only if it names no process outright, so that `--process make`
 * does not also take `sh -c make`. */
#include "profile/process_filter.h"
#include "base/readable.h"
#include <string.h>

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool is_name(const char *pattern, const char *name)
{
	return pattern && (!strcmp(pattern, name) || g_pattern_match_simple(pattern, name));
}

static bool is_number(const char *text, uint64_t number)
{
	guint64 wanted;

	return text && g_ascii_string_to_unsigned(text, 10, 0, UINT64_MAX, &wanted, NULL) && wanted == number;
}

static bool select_outright(const struct profile *profile, const char *value, bool *chosen)
{
	bool found = false;

	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];

		chosen[i] = is_number(value, process->pid) || is_name(value, process->program) ||
		            is_number(after(value, "rank="), process->rank) ||
		            is_name(after(value, "host="), process->host);
		found |= chosen[i];
	}
	return found;
}

/* Whole words, of which the first may be the end of a path. Quotes and a title's colons only part words. */
static bool has_words(const char *text, const char *words)
{
	g_autofree char *padded = g_strdelimit(g_strconcat(" ", text, " ", NULL), "':", ' ');
	g_autofree char *pattern = g_strdelimit(g_strconcat("* ", words, " *", NULL), "':", ' ');

	if (g_pattern_match_simple(pattern, padded))
		return true;
	pattern[1] = '/';
	return g_pattern_match_simple(pattern, padded);
}

static void select_by_words(const struct profile *profile, const char *words, bool *chosen)
{
	for (uint32_t i = 0; i < profile->process_count; i++)
		chosen[i] = has_words(profile->processes[i].command, words);
	for (size_t i = 0; i < profile->title_count; i++)
		if (!chosen[profile->titles[i].process])
			chosen[profile->titles[i].process] = has_words(profile->titles[i].text, words);
}

/* An image's parent and the image that it replaced both come before it. */
static void add_descendants(const struct profile *profile, bool *chosen)
{
	for (uint32_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];

		chosen[i] |= (process->parent != PROFILE_NONE && chosen[process->parent]) ||
		             (process->previous != PROFILE_NONE && chosen[process->previous]);
	}
}

static void select_by_value(const struct profile *profile, const char *value, bool *chosen)
{
	const char *root = after(value, "tree="), *words;

	if (select_outright(profile, value, chosen))
		return;
	if (root)
		value = root;
	words = after(value, "command=");
	/* A number that is no process's id must not find `sleep 5`. */
	if (!select_outright(profile, value, chosen) && value[strspn(value, "0123456789")] &&
	    !after(value, "rank=") && !after(value, "host=") && (!words || *words))
		select_by_words(profile, words ? words : value, chosen);
	if (root)
		add_descendants(profile, chosen);
}

void profile_select_processes(struct profile *profile, char *const *values)
{
	g_autofree bool *chosen = g_new0(bool, profile->process_count + 1);

	for (uint32_t i = 0; i < profile->process_count; i++)
		profile->processes[i].selected = !values;
	for (; values && *values; values++) {
		/* Names in the profile are escaped, so a value matches whether typed raw or as shown. */
		g_autofree char *value = text_safe(*values);

		select_by_value(profile, value, chosen);
		for (uint32_t i = 0; i < profile->process_count; i++)
			profile->processes[i].selected |= chosen[i];
	}
}
