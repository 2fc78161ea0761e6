/* Options become SELFPROF_* variables, and are checked by the parser that the library will read them with. */
#include "commands/record_flags.h"
#include "base/cli.h"
#include "common/base/log.h"
#include "common/event/names.h"
#include <selfprof/dump.h>
#include <string.h>

struct flags {
	char ***values; /* for each setting, what each use of its option gave */
	gboolean wall, heap, kernel, no_follow;
	GArray *entries;
	GPtrArray *strings;
};

static char *option_name(const char *setting_name)
{
	return g_strdelimit(g_ascii_strdown(setting_name, -1), "_", '-');
}

static const char *placeholder(const struct setting *setting)
{
	static const char *const words[] = {
		[SETTING_COUNT] = "N",        [SETTING_RATE] = "HZ",           [SETTING_PERIOD] = "N",
		[SETTING_SECONDS] = "TIME",   [SETTING_MILLISECONDS] = "TIME", [SETTING_SIZE] = "SIZE",
		[SETTING_SPAN] = "TIME|SIZE", [SETTING_SIGNAL] = "NAME",       [SETTING_SWITCH] = "on|off",
		[SETTING_CHOICE] = "WORD",    [SETTING_CHOICES] = "WORD,...",
	};

	return setting->kind == SETTING_TEXT ? setting->hint : words[setting->kind];
}

static char *describe(const struct setting *setting)
{
	g_auto(GStrv) words = g_strsplit(setting->hint, ",", -1);
	g_autofree char *choices = g_strjoinv(", ", words);
	char *text;

	if (setting->kind == SETTING_TEXT || setting->kind == SETTING_SWITCH)
		text = g_strdup(setting->help);
	else if (setting->kind == SETTING_CHOICE || setting->kind == SETTING_CHOICES)
		text = g_strdup_printf("%s (%s)", setting->help, choices);
	else
		text = g_strdup_printf("%s (such as %s)", setting->help, setting->hint);
	text[0] = g_ascii_tolower(text[0]);
	return text;
}

struct flags *flags_new(void)
{
	struct flags *flags = g_new0(struct flags, 1);
	const GOptionEntry shorthands[] = {
		{"wall", 0, 0, G_OPTION_ARG_NONE, &flags->wall, "show waiting too: adds wall to the events",
	         NULL},
		{"heap", 0, 0, G_OPTION_ARG_NONE, &flags->heap,
	         "show memory too: who allocates, holds the peak and leaks", NULL},
		{"kernel", 0, 0, G_OPTION_ARG_NONE, &flags->kernel,
	         "show the kernel's frames under system time", NULL},
		{"no-follow", 0, 0, G_OPTION_ARG_NONE, &flags->no_follow, "the same as --follow off", NULL},
	};

	flags->values = g_new0(char **, settings_count);
	flags->entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
	flags->strings = g_ptr_array_new_with_free_func(g_free);
	g_array_append_vals(flags->entries, shorthands, G_N_ELEMENTS(shorthands));
	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];
		char *name = option_name(setting->name), *description = describe(setting);
		GOptionEntry entry = {
			name,        setting->flag,       0, G_OPTION_ARG_FILENAME_ARRAY, &flags->values[i],
			description, placeholder(setting)};

		g_ptr_array_add(flags->strings, name);
		g_ptr_array_add(flags->strings, description);
		if (setting->offset != offsetof(struct settings, kernel))
			g_array_append_val(flags->entries, entry);
	}
	return flags;
}

void flags_free(struct flags *flags)
{
	for (size_t i = 0; i < settings_count; i++)
		g_strfreev(flags->values[i]);
	g_free(flags->values);
	g_array_unref(flags->entries);
	g_ptr_array_unref(flags->strings);
	g_free(flags);
}

const GOptionEntry *flags_entries(const struct flags *flags)
{
	return (const GOptionEntry *)(void *)flags->entries->data;
}

static void collect(const char *message, void *messages)
{
	g_ptr_array_add(messages, g_strdup(message));
}

static GPtrArray *read_settings(struct settings *settings, char **environment)
{
	GPtrArray *messages = g_ptr_array_new_with_free_func(g_free);

	settings_read(settings, environment, &(struct complaints){collect, messages});
	return messages;
}

static gboolean respell(const GMatchInfo *match, GString *result, void *unused)
{
	g_autofree char *name = g_match_info_fetch(match, 1), *sign = g_match_info_fetch(match, 2);
	g_autofree char *option = name ? option_name(name) : NULL;

	(void)unused;
	if (option && *option)
		g_string_append_printf(result, "--%s%s", option, sign && *sign ? " " : "");
	return FALSE;
}

/* The parser speaks of variables, and of how it carries on. Here it is an option, and nothing carries on. */
static bool refuse(const char *complaint, GError **error)
{
	g_autoptr(GRegex) pattern = g_regex_new(SETTINGS_PREFIX "([A-Z_]+)(=?)|, (?:and|so ROTATE) is [^;]*",
	                                        G_REGEX_RAW, 0, NULL);
	g_autofree char *message = g_regex_replace_eval(pattern, complaint, -1, 0, 0, respell, NULL, NULL);

	return cli_set_error(error, "%s", message);
}

static bool names_events(const struct setting *setting)
{
	return setting->offset == offsetof(struct settings, events) ||
	       setting->offset == offsetof(struct settings, counters);
}

static bool check_value(const struct setting *setting, const char *value, GError **error)
{
	g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
	g_autofree struct event_spec *specs = g_new(struct event_spec, SELFPROF_DUMP_MAX_COUNTERS);
	g_autofree char *name = option_name(setting->name);
	struct settings scratch;
	char why[384];

	if (!*value)
		return cli_set_error(error, "--%s needs a value; try `selfprof record --help`", name);
	settings_defaults(&scratch);
	settings_set(&scratch, setting, value, &(struct complaints){collect, messages});
	if (messages->len)
		return refuse(messages->pdata[0], error);
	if (names_events(setting) && event_names_parse((char *)&scratch + setting->offset, specs,
	                                               SELFPROF_DUMP_MAX_COUNTERS, why, sizeof(why)) < 0)
		return cli_set_error(error, "--%s: %s", name, why);
	return true;
}

static bool put_options(const struct flags *flags, char ***environment, GError **error)
{
	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];
		g_autofree char *name = g_strconcat(SETTINGS_PREFIX, setting->name, NULL), *value = NULL;
		char **values = flags->values[i];

		if (!values)
			continue;
		/* A list grows with each use of its option. Of other values the last holds. */
		value = names_events(setting) || setting->kind == SETTING_CHOICES
		                ? g_strjoinv(",", values)
		                : g_strdup(values[g_strv_length(values) - 1]);
		if (!check_value(setting, value, error))
			return false;
		*environment = g_environ_setenv(*environment, name, value, TRUE);
	}
	if (flags->kernel)
		*environment = g_environ_setenv(*environment, SETTINGS_PREFIX "KERNEL", "on", TRUE);
	if (flags->no_follow)
		*environment = g_environ_setenv(*environment, SETTINGS_PREFIX "FOLLOW", "off", TRUE);
	if (flags->wall) {
		struct settings settings;
		g_autofree char *events = NULL;

		/* First, because the first event is the one that is reported. */
		settings_read(&settings, *environment, NULL);
		events = g_strconcat("wall", *settings.events ? "," : "", settings.events, NULL);
		*environment = g_environ_setenv(*environment, SETTINGS_PREFIX "EVENTS", events, TRUE);
	}
	return true;
}

char **flags_apply(const struct flags *flags, struct settings *settings, GError **error)
{
	g_auto(GStrv) environment = g_get_environ();
	g_autoptr(GPtrArray) inherited = read_settings(settings, environment);
	g_autoptr(GPtrArray) remaining = NULL;

	if (!put_options(flags, &environment, error))
		return NULL;
	remaining = read_settings(settings, environment);
	for (guint i = 0; i < remaining->len; i++) {
		if (!g_ptr_array_find_with_equal_func(inherited, remaining->pdata[i], g_str_equal, NULL)) {
			refuse(remaining->pdata[i], error);
			return NULL;
		}
	}
	for (guint i = 0; settings->log != LOG_OFF && i < remaining->len; i++)
		cli_warn("%s", (const char *)remaining->pdata[i]);
	return g_steal_pointer(&environment);
}

bool flags_ask_for_heap(const struct flags *flags, char **environment)
{
	const char *period = g_environ_getenv(environment, SETTINGS_PREFIX "HEAP_PERIOD");

	return flags->heap || (period && *period);
}
