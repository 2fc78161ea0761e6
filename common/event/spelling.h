/* Text as event names need it: ASCII only, whatever the locale, and with no heap. */
#ifndef SELFPROF_EVENT_SPELLING_H
#define SELFPROF_EVENT_SPELLING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/text.h"

static inline bool spelling_is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool spelling_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Comparisons ignore letter case, and take '_' for '-'. */
bool spelling_same(const char *a, const char *b);
/* What follows `prefix` in `text`, or NULL. */
const char *spelling_after(const char *text, const char *prefix);
bool spelling_contains(const char *text, const char *part);

/* Edit distance, in which a swap of neighbours is one edit. Both are shorter than SPELLING_LONGEST. */
#define SPELLING_LONGEST 128
unsigned spelling_distance(const char *a, const char *b);

/* Cuts the spaces off both ends, in place. */
char *spelling_trim(char *text);

/* Ends `*rest` at its first `separator`, moves it past there (to NULL if there is none), and returns the
 * trimmed first part. */
char *spelling_split(char **rest, char separator);

/* Reads digits in `base`, or in hex after 0x. Returns their end; NULL if there are none or they overflow. */
const char *spelling_number(const char *text, unsigned base, uint64_t *value);

/* Where a failure is explained. Its size is at least 1. */
struct why {
	char *text;
	size_t size;
};

/* Explains, and gives the negative errno: `return refuse(why, EINVAL, "...")`. */
#define refuse(why, error, ...) (text_format((why).text, (why).size, __VA_ARGS__), -(error))

#endif
