/* Compares and splits the text of event names. */
#include "common/event/spelling.h"

#include "common/base/util.h"

#include <string.h>

static char fold(char c)
{
	return c == '_' ? '-' : text_lower(c);
}

const char *spelling_after(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (fold(*text) != fold(*prefix))
			return NULL;
	return text;
}

bool spelling_same(const char *a, const char *b)
{
	const char *rest = spelling_after(a, b);

	return rest && !*rest;
}

bool spelling_contains(const char *text, const char *part)
{
	for (; *text; text++)
		if (spelling_after(text, part))
			return true;
	return false;
}

char *spelling_trim(char *text)
{
	while (spelling_is_space(*text))
		text++;
	for (size_t n = strlen(text); n > 0 && spelling_is_space(text[n - 1]); n--)
		text[n - 1] = '\0';
	return text;
}

char *spelling_split(char **rest, char separator)
{
	char *first = *rest, *end = strchr(first, separator);

	*rest = end ? end + 1 : NULL;
	if (end)
		*end = '\0';
	return spelling_trim(first);
}

const char *spelling_number(const char *text, unsigned base, uint64_t *value)
{
	if (spelling_after(text, "0x")) {
		text += 2;
		base = 16;
	}

	const char *at = text;

	for (*value = 0;; at++) {
		char c = text_lower(*at);
		unsigned digit = spelling_is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;

		if (digit >= base)
			return at == text ? NULL : at;
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return NULL;
	}
}

static bool alike(char a, char b)
{
	return text_lower(a) == text_lower(b) || (strchr("-_.: ", a) && strchr("-_.: ", b));
}

unsigned spelling_distance(const char *a, const char *b)
{
	uint8_t rows[3][SPELLING_LONGEST];
	size_t i, length = strlen(b);

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = (uint8_t)j;
	for (i = 1; a[i - 1]; i++) {
		uint8_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *further = rows[(i + 1) % 3];

		row[0] = (uint8_t)i;
		for (size_t j = 1; j <= length; j++) {
			row[j] = least(least(above[j], row[j - 1]) + 1,
			               above[j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
				row[j] = least(row[j], further[j - 2] + 1);
		}
	}
	return rows[(i - 1) % 3][length];
}
