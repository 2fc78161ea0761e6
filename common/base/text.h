/* Formatting and scanning without stdio, the locale or the heap, so safe in a signal handler. */
#ifndef SELFPROF_BASE_TEXT_H
#define SELFPROF_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As snprintf, for %s, %.*s, %c, %d, %u and %x, with l or z. Returns the length stored, which is
 * size - 1 when the text was cut. */
__attribute__((format(printf, 3, 4))) size_t text_format(char *out, size_t size, const char *format, ...);
size_t text_vformat(char *out, size_t size, const char *format, va_list arguments);

/* Reads digits in base 10 or 16 (with or without 0x), then steps over one separator. */
uint64_t text_take_number(const char **cursor, unsigned base);

/* What follows `prefix`, or NULL if the text begins otherwise. */
const char *text_after(const char *text, const char *prefix);

const char *text_base_name(const char *path);

/* The usual words for an errno, of either sign. */
const char *text_error(int error);

static inline char text_lower(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Whether the first `length` bytes of `text` are `word`, in any letter case. */
bool text_is(const char *text, size_t length, const char *word);

/* 510 for the release "5.10.0-32". */
static inline unsigned kernel_version(const char *release)
{
	unsigned major = text_take_number(&release, 10);

	return major * 100 + text_take_number(&release, 10);
}

#endif
