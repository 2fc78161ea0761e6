/* Reads the settings from an environment, and says what is wrong with any. */
#include "common/settings/settings.h"

#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/util.h"
#include "common/event/spelling.h"
#include "common/settings/values.h"

#define SHORTEST_KEEP (100 * MILLISECOND)
#define SMALLEST_KEEP (16 << 10)

__attribute__((format(printf, 2, 3))) static void complain(const struct complaints *complaints,
                                                           const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	text_vformat(message, sizeof message, format, arguments);
	va_end(arguments);
	if (complaints)
		complaints->report(message, complaints->context);
}

static bool is_one_of(const char *text, const char *words)
{
	return value_choice(text, strlen(text), words) >= 0;
}

static bool is_yes(const char *text)
{
	return is_one_of(text, "on,yes,y,true,1,enable,enabled");
}

static bool is_no(const char *text)
{
	return is_one_of(text, "off,no,n,false,0,disable,disabled,none");
}

static bool read_choice(const struct setting *setting, const char *text, uint64_t *value)
{
	int index = value_choice(text, strlen(text), setting->hint);

	/* Other ways to say the same. */
	if (index < 0 && setting->offset == offsetof(struct settings, paused))
		index = is_yes(text) || is_one_of(text, "auto,at once,immediately") ? 0
		        : is_no(text) || is_one_of(text, "pause,stopped")           ? 1
		                                                                    : -1;
	if (index < 0 && setting->offset == offsetof(struct settings, log))
		index = is_no(text) || is_one_of(text, "quiet")     ? 0
		        : is_one_of(text, "warning,warnings,error") ? 1
		        : is_yes(text)                              ? 2
		                                                    : -1;
	*value = index;
	return index >= 0;
}

/* The words that are right still count. */
static bool read_choices(const struct setting *setting, char *text, uint64_t *bits)
{
	bool all_known = true;

	*bits = 0;
	while (text) {
		const char *word = spelling_split(&text, ',');
		int index = value_choice(word, strlen(word), setting->hint);

		*bits |= index < 0 ? 0 : 1u << index;
		all_known &= index >= 0 || !*word || is_no(word);
	}
	return all_known;
}

/* Returns what is wrong, or NULL. */
static const char *read_span(const char *text, struct span *span)
{
	struct span read = {0};
	char last = text[strlen(text) - 1];

	if (!spelling_is_digit(last) && value_size(text, &read.bytes)) {
		if (read.bytes < SMALLEST_KEEP)
			return "is too small";
		*span = read;
		return last == 'm' ? "could be minutes, and is taken as megabytes" : NULL;
	}
	if (!value_duration(text, 0, &read.nanoseconds))
		return "is not a time or a size with its unit";
	if (read.nanoseconds < SHORTEST_KEEP)
		return "is too short";
	read.nanoseconds = least(read.nanoseconds, 1ULL << 60);
	*span = read;
	return NULL;
}

static const char *read_number(const struct setting *setting, const char *text, uint64_t *value)
{
	switch (setting->kind) {
	case SETTING_RATE:
		return value_rate(text, value) ? NULL : "is not a rate";
	case SETTING_PERIOD:
		return value_count(text, value) || value_duration(text, 0, value) ? NULL : "is not a period";
	case SETTING_SECONDS:
	case SETTING_MILLISECONDS:
		return value_duration(text, setting->kind == SETTING_SECONDS ? SECOND : MILLISECOND, value)
		               ? NULL
		               : "is not a duration";
	case SETTING_SIZE:
		return value_size(text, value) ? NULL : "is not a size";
	case SETTING_SIGNAL:
		return value_signal(text, value) ? NULL : "is not a signal that the profiler can use";
	case SETTING_SWITCH:
		*value = is_yes(text);
		return *value || is_no(text) ? NULL : "is neither yes nor no";
	case SETTING_CHOICE:
		return read_choice(setting, text, value) ? NULL : "is not one of the choices";
	default:
		return value_count(text, value) ? NULL : "is not a number";
	}
}

static bool is_a_limit(const struct setting *setting)
{
	return setting->kind == SETTING_SECONDS || setting->kind == SETTING_MILLISECONDS ||
	       setting->kind == SETTING_SPAN || setting->offset == offsetof(struct settings, max_size) ||
	       setting->offset == offsetof(struct settings, max_samples);
}

/* The highest value is a fair stand-in for a higher one, unless it would record nothing. */
static bool is_refused(const struct setting *setting, uint64_t value)
{
	return value < setting->low ||
	       (value > setting->high && setting->offset == offsetof(struct settings, heap_period));
}

static void refuse_range(const struct setting *setting, const char *text, uint64_t value,
                         const struct complaints *complaints)
{
	bool timed = setting->kind == SETTING_SECONDS || setting->kind == SETTING_MILLISECONDS,
	     low = value < setting->low;
	uint64_t limit = low ? setting->low : setting->high;

	complain(complaints, SETTINGS_PREFIX "%s=%.*s is %s %lu%s, and is %s; try %s", setting->name, 60,
	         text, low ? "under the least allowed," : "over the most allowed,",
	         timed ? limit / (uint64_t)MILLISECOND : limit, timed ? " ms" : "",
	         is_refused(setting, value) ? "refused" : "lowered to that", setting->hint);
}

void settings_set(struct settings *settings, const struct setting *setting, const char *value,
                  const struct complaints *complaints)
{
	char text[SETTING_TEXT_MAX], *field = (char *)settings + setting->offset;
	const char *problem = NULL;
	uint64_t number = 0;

	if (!value_clean(value, text, sizeof text)) {
		complain(complaints, SETTINGS_PREFIX "%s is longer than %d bytes, and is ignored; shorten it",
		         setting->name, SETTING_TEXT_MAX - 1);
		return;
	}
	size_t length = strlen(text);
	if (length && text[length - 1] == ',' && setting->offset != offsetof(struct settings, output))
		text[--length] = '\0';
	if (setting->kind == SETTING_TEXT) {
		memcpy(field, text, length + 1);
		return;
	}
	if (!*spelling_trim(text))
		return;

	settings->max_size_given |= setting->offset == offsetof(struct settings, max_size);
	if (is_a_limit(setting) && (is_no(text) || is_one_of(text, "never,all,unlimited"))) {
		memset(field, 0, setting->kind == SETTING_SPAN ? sizeof(struct span) : sizeof number);
	} else if (setting->kind == SETTING_SPAN) {
		problem = read_span(text, (struct span *)field);
	} else if (setting->kind == SETTING_CHOICES) {
		problem = read_choices(setting, text, (uint64_t *)field)
		                  ? NULL
		                  : "names something that is not one of the choices";
		value_clean(value, text, sizeof text);
	} else if (!(problem = read_number(setting, text, &number))) {
		if (setting->high && (number < setting->low || number > setting->high))
			refuse_range(setting, text, number, complaints);
		if (!is_refused(setting, number))
			*(uint64_t *)field = setting->high ? least(number, setting->high) : number;
	}
	if (problem)
		complain(complaints, SETTINGS_PREFIX "%s=%.*s %s; try %s", setting->name, 60, text, problem,
		         setting->hint);
}

static void suggest(const char *name, size_t length, const struct complaints *complaints)
{
	const char *nearest = NULL;
	char typed[64];
	int best = 4;

	text_format(typed, sizeof typed, "%.*s", (int)least(length, sizeof typed), name);
	for (const struct setting *setting = settings_table; setting < settings_table + settings_count;
	     setting++) {
		/* FREQUENCY for FREQ, and INTERVAL for COUNTER_INTERVAL. */
		bool overlaps = length >= 3 && (spelling_after(typed, setting->name) ||
		                                spelling_contains(setting->name, typed));
		int distance = (int)least(spelling_distance(typed, setting->name), overlaps ? 2 : 99);

		if (distance < best && (size_t)distance < length) {
			best = distance;
			nearest = setting->name;
		}
	}
	if (nearest)
		complain(complaints,
		         SETTINGS_PREFIX "%s is not a setting; did you mean " SETTINGS_PREFIX "%s?", typed,
		         nearest);
	else
		complain(complaints,
		         SETTINGS_PREFIX "%s is not a setting; `selfprof record --help` lists them", typed);
}

static void read_entry(struct settings *settings, const char *name, const struct complaints *complaints)
{
	size_t length = 0;

	while (name[length] && name[length] != '=')
		length++;
	const char *value = name + length + (name[length] != '\0');
	while (length && spelling_is_space(name[length - 1]))
		length--;
	for (const struct setting *setting = settings_table; setting < settings_table + settings_count;
	     setting++) {
		if (text_is(name, length, setting->name)) {
			settings_set(settings, setting, value, complaints);
			return;
		}
	}
	if (!text_is(name, length, "RUN")) /* the library's own, for its children */
		suggest(name, length, complaints);
}

void settings_read(struct settings *settings, char *const *environment, const struct complaints *complaints)
{
	settings_defaults(settings);
	/* Names in capitals go last and so win, because those are the ones that are set for children. */
	for (int capitals = 0; capitals < 2; capitals++) {
		for (char *const *entry = environment; entry && *entry; entry++) {
			const char *name = spelling_after(*entry, SETTINGS_PREFIX);

			if (name && (text_after(*entry, SETTINGS_PREFIX) && *name < 'a') == capitals)
				read_entry(settings, name, complaints);
		}
	}
	if (settings->counter_interval && !settings->counters[0])
		complain(
			complaints,
			"SELFPROF_COUNTER_INTERVAL has nothing to read; also set SELFPROF_COUNTERS, for example to page-faults");
	if (settings->rotate && (settings->keep.bytes || settings->keep.nanoseconds)) {
		complain(
			complaints,
			"SELFPROF_ROTATE keeps every dump and SELFPROF_KEEP only the latest, so ROTATE is ignored; set one");
		settings->rotate = 0;
	}
	/* Rotation is for a service that runs for weeks, whose old dumps are shipped away. */
	if (settings->rotate && !settings->max_size_given)
		settings->max_size = 0;
}

void settings_list_choices(const char *name, uint64_t bits, char *out, size_t size)
{
	const struct setting *setting = settings_table;
	char hint[sizeof setting->hint];
	size_t length = 0;

	while (strcmp(setting->name, name) != 0)
		setting++;
	memcpy(hint, setting->hint, sizeof hint);
	*out = '\0';
	for (char *rest = hint; rest; bits >>= 1) {
		const char *word = spelling_split(&rest, ',');

		if (bits & 1)
			length += text_format(out + length, size - length, "%s%s", length ? "," : "", word);
	}
}
