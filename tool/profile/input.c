/* From the input options to a view. */
#include "profile/input.h"
#include "base/cli.h"
#include "base/readable.h"
#include "profile/derived.h"
#include "profile/name_folding.h"
#include "profile/ownership.h"
#include "profile/sample_filter.h"
#include "profile/scripts.h"
#include <string.h>

enum { MOST_WARNINGS = 10 };

const GOptionEntry *input_entries(struct input_options *options)
{
	const GOptionArg one = G_OPTION_ARG_FILENAME, many = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{"event", 'e', 0, one, &options->event,
	         "the event to show: one that was recorded (default: the first), elapsed, lock-holder, heap-peak or heap-live",
	         "NAME"},
		{"focus", 0, 0, many, &options->focus, "keep only stacks that have a matching function",
	         "REGEX"},
		{"ignore", 0, 0, many, &options->ignore, "drop stacks that have a matching function",
	         "REGEX"},
		{"label", 0, 0, many, &options->labels, "keep only samples with this label; * is a wildcard",
	         "KEY[=VALUE]"},
		{"thread", 0, 0, many, &options->threads, "keep only this thread; * is a wildcard",
	         "TID|NAME"},
		{"process", 0, 0, many, &options->processes,
	         "keep only this process, by pid, name or command line; also tree=..., rank=N or host=NAME",
	         "PID|TEXT"},
		{"time", 0, 0, one, &options->time,
	         "keep only this part of the run: 1.5s..3s, 2s.., ..500ms; a bound may be a mark's name",
	         "FROM..UNTIL"},
		{"frames", 0, 0, one, &options->frames,
	         "all; mine for your own, and what they call directly; script to leave an interpreter's out",
	         "WHICH"},
		{"mine", 0, 0, many, &options->mine,
	         "say which code is yours, by function, source file or module", "REGEX"},
		{"hide", 0, 0, many, &options->hide,
	         "leave out matching frames; their time goes to the caller", "REGEX"},
		{"show", 0, 0, many, &options->show, "leave out all other frames", "REGEX"},
		{"no-inline", 0, 0, G_OPTION_ARG_NONE, &options->no_inline,
	         "count inlined code as its caller's", NULL},
		{"symfs", 0, 0, one, &options->symfs,
	         "look for the profiled machine's files under this folder", "FOLDER"},
		{"salvage", 0, 0, G_OPTION_ARG_NONE, &options->salvage,
	         "read what is whole in a damaged dump", NULL},
		{0},
	};

	g_free(options->entries);
	options->entries = memcpy(g_malloc(sizeof(entries)), entries, sizeof(entries));
	return options->entries;
}

void input_options_clear(struct input_options *options)
{
	char **lists[] = {options->labels, options->threads, options->processes,
	                  options->focus,  options->ignore,  options->by,
	                  options->mine,   options->hide,    options->show};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_strfreev(lists[i]);
	g_free(options->event);
	g_free(options->time);
	g_free(options->frames);
	g_free(options->symfs);
	g_free(options->entries);
	*options = (struct input_options){0};
}

static void warn_of(const GPtrArray *sentences)
{
	for (guint i = 0; i < MIN(sentences->len, MOST_WARNINGS); i++)
		cli_warn("%s", (const char *)sentences->pdata[i]);
	if (sentences->len > MOST_WARNINGS)
		cli_warn("and %u more such; `selfprof info --json` lists them",
		         sentences->len - MOST_WARNINGS);
}

void view_warn(const struct view *view)
{
	warn_of(view->profile->symbol_warnings);
}

/* An exact name wins; failing that, letter case and modifiers such as ":u" may be left out. */
static bool choose_event(struct view *view, const char *typed, GError **error)
{
	const struct profile *profile = view->profile;
	g_autofree char *name = text_safe(typed);
	g_autoptr(GString) known = g_string_new(NULL);
	size_t length = strlen(name);

	view->event_chosen = true;
	for (view->event = 0; view->event < profile->event_count; view->event++)
		if (!strcmp(profile->events[view->event].name, name))
			return true;
	for (view->event = 0; view->event < profile->event_count; view->event++) {
		const char *candidate = profile->events[view->event].name;

		if (!g_ascii_strncasecmp(candidate, name, length) &&
		    (!candidate[length] || candidate[length] == ':'))
			return true;
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", candidate);
	}
	derived_list(profile, known);
	view->event = PROFILE_NONE;
	for (uint32_t i = 0; i < profile->counter_count; i++) {
		if (!strcmp(profile->counters[i].name, name)) {
			view->counter = profile->counters[i].name;
			return true;
		}
	}
	return cli_set_error(error, "the event %s was not sampled in this profile, which has: %s", name,
	                     known->len ? known->str : "none");
}

static void append_option(GString *text, const char *name, const char *value)
{
	g_autofree char *safe = value ? text_safe(value) : NULL;
	g_autofree char *word = value ? text_shell_word(safe) : NULL;

	if (value)
		g_string_append_printf(text, " %s %s", name, word);
}

char *input_reading_options(const struct input_options *options)
{
	GString *text;

	if (options->time || options->frames || options->labels || options->threads || options->processes ||
	    options->focus || options->ignore || options->hide || options->show)
		return NULL;
	text = g_string_new(options->salvage ? " --salvage" : "");
	g_string_append(text, options->no_inline ? " --no-inline" : "");
	append_option(text, "--symfs", options->symfs);
	for (char **pattern = options->mine; pattern && *pattern; pattern++)
		append_option(text, "--mine", *pattern);
	return g_string_free(text, FALSE);
}

/* What is live is a matter of one moment, which may be given alone. To be freed. */
static char *range_of(const struct input_options *options)
{
	g_auto(GStrv) bounds = options->time ? profile_split_range(options->time) : NULL;
	bool is_moment = bounds && g_strv_length(bounds) == 1 && options->event &&
	                 !g_ascii_strcasecmp(options->event, heap_live.name);

	return is_moment ? g_strconcat("..", options->time, NULL) : g_strdup(options->time);
}

static bool narrow(struct view *view, const struct input_options *options, GError **error)
{
	g_autofree char *time = range_of(options);
	struct filter filter = {options->labels, options->threads, options->processes,
	                        options->focus,  options->ignore,  time};
	struct profile *profile = view->profile;
	size_t samples;

	if (!ownership_settle(profile, options->mine, error) || !profile_settle_heap(profile, &filter, error))
		return false;
	if (options->event && !profile_derive(profile, options->event, error))
		return false;
	if (options->for_page)
		profile_derive_all(profile);
	samples = profile->sample_count;
	profile_fold_names(profile);
	scripts_tell_apart(profile);
	if ((options->event && !choose_event(view, options->event, error)) ||
	    !profile_filter(profile, &filter, error))
		return false;
	if (samples && !profile->sample_count)
		cli_warn("none of the %s samples passes %s", text_count(samples).text, profile->filter);
	profile->has_own_code = ownership_is_noticeable(profile, options->mine);
	if (options->mine && profile->sample_count && !profile->has_own_code)
		cli_warn("no sample is under code that --mine %s names", options->mine[0]);
	bool as_script = options->for_diff && view->frames == FRAMES_DEFAULT && profile_has_scripts(profile);
	if (!profile_choose_frames(profile, as_script ? FRAMES_SCRIPT : view->frames, options->hide,
	                           options->show, error))
		return false;
	if (options->by) {
		g_autofree char *joined = g_strjoinv(",", options->by);

		view->groups = g_strsplit(joined, ",", -1);
		for (char **group = view->groups; *group; group++)
			g_strstrip(*group);
		return profile_group(profile, view->groups, error);
	}
	return true;
}

struct view *view_open(const struct input_options *options, char *const *inputs, GError **error)
{
	struct profile_options loading = {options->symfs, options->no_inline, options->names_only,
	                                  options->salvage};
	struct profile *profile;
	enum frames_choice frames = FRAMES_DEFAULT;
	struct view *view;

	if (options->frames && !frames_parse(options->frames, &frames, error))
		return NULL;
	if (options->symfs && !g_file_test(options->symfs, G_FILE_TEST_IS_DIR)) {
		cli_set_error(error, "--symfs %s is not a folder", options->symfs);
		return NULL;
	}
	profile = profile_load((const char *const *)inputs, &loading, error);
	if (!profile)
		return NULL;
	warn_of(profile->warnings);
	view = g_new0(struct view, 1);
	view->profile = profile;
	view->frames = frames;
	view->event = profile->event_count ? 0 : PROFILE_NONE;
	/* Whoever names a thread or a function wants to see its waits, idle or not. */
	view->counts_idle = options->threads || options->focus;
	if (narrow(view, options, error))
		return view;
	view_close(view);
	return NULL;
}

void view_close(struct view *view)
{
	if (!view)
		return;
	profile_free(view->profile);
	g_strfreev(view->groups);
	g_free(view);
}
