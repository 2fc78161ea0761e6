/* Quantities and words as people type them. The text has no spaces or quotes around it. */
#ifndef SELFPROF_SETTINGS_VALUES_H
#define SELFPROF_SETTINGS_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each says whether the text is of its kind. What is too large to hold comes back as UINT64_MAX. */
bool value_count(const char *text, uint64_t *count);
bool value_rate(const char *text, uint64_t *hertz);
bool value_size(const char *text, uint64_t *bytes);
/* `bare` is the unit of a number that has none, or 0 to refuse one. */
bool value_duration(const char *text, uint64_t bare, uint64_t *nanoseconds);
bool value_signal(const char *text, uint64_t *signal);

/* The position of a word in a list with commas, or -1. */
int value_choice(const char *text, size_t length, const char *choices);

/* Copies a value without the spaces, line end and quotes around it. False if it does not fit. */
bool value_clean(const char *text, char *out, size_t size);

#endif
