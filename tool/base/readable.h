/* Text for people: names made safe, quantities with their units, and text for other formats. */
#ifndef SELFPROF_TOOL_READABLE_H
#define SELFPROF_TOOL_READABLE_H

#include <glib.h>
#include <selfprof/dump.h>
#include <stdbool.h>
#include <stdint.h>

/* A copy, to be freed, in which each byte of invalid UTF-8, of a control character, of a line
 * separator, of a noncharacter or of a character that reorders text is written as \xNN. Applying it
 * twice changes nothing more. */
char *text_safe(const char *bytes);

/* Whether text_safe would change nothing. */
bool text_is_safe(const char *bytes);

/* The columns that safe text takes on a terminal. */
size_t text_width(const char *text);

/* A copy, to be freed, of at most `width` columns, with "..." in place of its middle. */
char *text_fit(const char *text, size_t width);

/* A copy, to be freed, that a shell reads as one word: quoted only where it must be. */
char *text_shell_word(const char *word);

/* A short string by value, so that it can be used within a printf call: text_count(n).text. */
struct short_text {
	char text[40];
};

struct short_text text_count(uint64_t count);                                 /* 1,234,567 */
struct short_text text_duration(double nanoseconds);                          /* 1.23 s, 456 ms, 7.89 us */
struct short_text text_size(uint64_t bytes);                                  /* 1.23 MB */
struct short_text text_percent(double part, double whole);                    /* 12.3% */
struct short_text text_weight(uint64_t weight, enum selfprof_dump_unit unit); /* a duration or a count */

/* "s" unless count is 1. */
static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
