/* Reads numbers with units, signal names and choices. */
#include "common/settings/values.h"

#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/util.h"
#include "common/event/spelling.h"

#define MINUTE (60 * SECOND)

struct unit {
	char names[40];
	uint64_t size;
};

int value_choice(const char *text, size_t length, const char *choices)
{
	for (int index = 0;; index++) {
		size_t same = 0;

		while (same < length && choices[same] && choices[same] != ',' &&
		       (text_lower(text[same]) == choices[same] ||
		        (text[same] == '_' && choices[same] == '-')))
			same++;
		if (same == length && (!choices[same] || choices[same] == ','))
			return index;
		while (*choices && *choices != ',')
			choices++;
		if (!*choices++)
			return -1;
	}
}

/* "1,000" and "1_000" are a thousand. "1,5" could be one and a half, and is refused. */
static bool is_group_separator(const char *at)
{
	return (*at == ',' || *at == '_') && spelling_is_digit(at[1]) && spelling_is_digit(at[2]) &&
	       spelling_is_digit(at[3]) && !spelling_is_digit(at[4]);
}

static const char *take_decimal(const char *text, double *value)
{
	const char *at = text + (*text == '+');
	bool digits = false;
	double scale = 1;

	for (*value = 0; spelling_is_digit(*at) || (*value > 0 && is_group_separator(at)); at++) {
		*value = spelling_is_digit(*at) ? *value * 10 + (*at - '0') : *value;
		digits = true;
	}
	for (at += *at == '.'; spelling_is_digit(*at); at++, digits = true) {
		scale /= 10;
		*value += (*at - '0') * scale;
	}
	if (text_lower(*at) == 'e' && spelling_is_digit(at[1])) {
		int exponent = *++at - '0';

		if (spelling_is_digit(*++at))
			exponent = exponent * 10 + (*at++ - '0');
		while (exponent--)
			*value *= 10;
	}
	while (spelling_is_space(*at))
		at++;
	return digits ? at : NULL;
}

static bool quantity(const char *text, const struct unit *units, size_t count, uint64_t bare,
                     uint64_t *result)
{
	double value;
	const char *name = take_decimal(text, &value);
	uint64_t size = name && !*name ? bare : 0;

	for (size_t i = 0; name && *name && i < count; i++)
		if (value_choice(name, strlen(name), units[i].names) >= 0)
			size = units[i].size;
	if (!size)
		return false;
	value = value * (double)size + 0.5;
	*result = value < 1e19 ? (uint64_t)value : UINT64_MAX;
	return true;
}

bool value_count(const char *text, uint64_t *count)
{
	static const struct unit units[] = {{"k", 1000}, {"m", 1000000}, {"g", 1000000000}};

	return quantity(text, units, COUNT_OF(units), 1, count);
}

bool value_rate(const char *text, uint64_t *hertz)
{
	static const struct unit units[] = {{"hz,/s", 1}, {"k,khz", 1000}, {"m,mhz", 1000000}};

	return quantity(text, units, COUNT_OF(units), 1, hertz);
}

bool value_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{"b,byte,bytes", 1},      {"k,kb,ki,kib", 1 << 10},    {"m,mb,mi,mib", 1 << 20},
		{"g,gb,gi,gib", 1 << 30}, {"t,tb,ti,tib", 1ULL << 40},
	};

	return quantity(text, units, COUNT_OF(units), 1, bytes);
}

bool value_duration(const char *text, uint64_t bare, uint64_t *nanoseconds)
{
	static const struct unit units[] = {
		{"ns,nsec", 1},
		{"us,usec,\xc2\xb5s,\xce\xbcs", MICROSECOND},
		{"ms,msec,millisecond,milliseconds", MILLISECOND},
		{"s,sec,secs,second,seconds", SECOND},
		{"m,min,mins,minute,minutes", MINUTE},
		{"h,hr,hrs,hour,hours", 60 * MINUTE},
		{"d,day,days", MINUTE * 60 * 24},
	};

	return quantity(text, units, COUNT_OF(units), bare, nanoseconds);
}

static bool real_time_signal(const char *text, uint64_t *signal)
{
	const char *above = spelling_after(text, "rtmin"),
		   *rest = above ? above : spelling_after(text, "rtmax");
	uint64_t distance = 0;

	if (!rest ||
	    (*rest && (*rest != (above ? '+' : '-') || !value_count(rest + 1, &distance) || distance > 64)))
		return false;
	*signal = above ? SIGRTMIN + distance : SIGRTMAX - distance;
	return *signal >= (uint64_t)SIGRTMIN && *signal <= (uint64_t)SIGRTMAX;
}

/* Only signals that a fault, job control or libc has no claim on; and SIGTRAP, which perf can send. */
bool value_signal(const char *text, uint64_t *signal)
{
	static const uint8_t numbers[] = {SIGIO,  SIGIO,    SIGPROF, SIGVTALRM, SIGALRM, SIGUSR1, SIGUSR2,
	                                  SIGURG, SIGWINCH, SIGPWR,  SIGSTKFLT, SIGXCPU, SIGTRAP};
	const char *name = spelling_after(text, "sig") ? text + 3 : text;
	int index = value_choice(name, strlen(name),
	                         "io,poll,prof,vtalrm,alrm,usr1,usr2,urg,winch,pwr,stkflt,xcpu,trap");

	if (index >= 0) {
		*signal = numbers[index];
		return true;
	}
	if (!value_count(text, signal))
		return real_time_signal(name, signal);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (*signal == numbers[i])
			return true;
	return *signal >= (uint64_t)SIGRTMIN && *signal <= (uint64_t)SIGRTMAX;
}

bool value_clean(const char *text, char *out, size_t size)
{
	const char *end = text + strlen(text);

	for (bool quoted = true; quoted; text += quoted, end -= quoted) {
		while (text < end && spelling_is_space(*text))
			text++;
		while (end > text && spelling_is_space(end[-1]))
			end--;
		quoted = end - text >= 2 && (*text == '"' || *text == '\'') && end[-1] == *text;
	}
	text_format(out, size, "%.*s", (int)least(end - text, size), text);
	return (size_t)(end - text) < size;
}
