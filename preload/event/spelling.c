/* Compares and splits the text of event names. */
#include "event/spelling.h"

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
