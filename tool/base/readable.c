/* Safe names and readable quantities. */
#include "base/readable.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_harmless(gunichar c)
{
	bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool reorders = c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
	                (c >= 0x2066 && c <= 0x2069);
	bool noncharacter = (c & 0xfffe) == 0xfffe || (c >= 0xfdd0 && c <= 0xfdef);

	return c <= 0x10ffff && !control && !reorders && !noncharacter;
}

/* The length of the longest safe prefix. */
static size_t safe_span(const char *bytes)
{
	const char *at = bytes;

	for (;;) {
		if (*at >= ' ' && *at <= '~')
			at++;
		else if (is_harmless(g_utf8_get_char_validated(at, -1)))
			at = g_utf8_next_char(at);
		else
			return at - bytes;
	}
}

bool text_is_safe(const char *bytes)
{
	return !bytes[safe_span(bytes)];
}

char *text_safe(const char *bytes)
{
	GString *text = g_string_new(NULL);

	for (;;) {
		size_t span = safe_span(bytes);

		g_string_append_len(text, bytes, span);
		if (!bytes[span])
			return g_string_free(text, FALSE);
		g_string_append_printf(text, "\\x%02x", (unsigned char)bytes[span]);
		bytes += span + 1;
	}
}

static size_t width_at(const char *text)
{
	gunichar c = g_utf8_get_char(text);

	return c < 0x80 ? 1 : g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

char *text_fit(const char *text, size_t width)
{
	const char *head = text, *tail = text + strlen(text);
	size_t used = strlen("...");

	if (text_width(text) <= width)
		return g_strdup(text);
	for (; *head && used + width_at(head) <= width * 2 / 3; head = g_utf8_next_char(head))
		used += width_at(head);
	for (; tail > head && used + width_at(g_utf8_prev_char(tail)) <= width; tail = g_utf8_prev_char(tail))
		used += width_at(g_utf8_prev_char(tail));
	return g_strdup_printf("%.*s...%s", (int)(head - text), text, tail);
}

char *text_shell_word(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!g_ascii_isalnum(*at) && !strchr("_-+=/.,:@%^", *at) && !(*at & 0x80))
			return g_shell_quote(word);
	return *word ? g_strdup(word) : g_shell_quote(word);
}

struct short_text text_count(uint64_t count)
{
	struct short_text result = {{0}};
	char digits[24], *out = result.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

/* Three significant digits, in the largest of `units` (each 1000 times the last) that fits. */
static struct short_text scaled(double value, const char *const *units)
{
	struct short_text result;
	int step = 0, decimals;

	for (; fabs(value) >= 999.5 && units[step + 1]; step++)
		value /= 1000;
	decimals = !step || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units[step]);
	return result;
}

struct short_text text_duration(double nanoseconds)
{
	if (nanoseconds == 0)
		return (struct short_text){"0"};
	return scaled(nanoseconds, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct short_text text_size(uint64_t bytes)
{
	return scaled(bytes, (const char *const[]){"B", "kB", "MB", "GB", NULL});
}

struct short_text text_percent(double part, double whole)
{
	struct short_text result;
	double percent = whole > 0 ? 100 * part / whole : 0;

	/* Only the whole may round to 100%. */
	if (percent < 100 && percent > 99.9)
		percent = 99.9;
	snprintf(result.text, sizeof(result.text), "%.1f%%", percent);
	return result;
}

struct short_text text_weight(uint64_t weight, enum selfprof_dump_unit unit)
{
	if (unit == SELFPROF_UNIT_BYTES)
		return text_size(weight);
	return unit == SELFPROF_UNIT_NANOSECONDS ? text_duration(weight) : text_count(weight);
}
