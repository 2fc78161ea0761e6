/* Writes JSON a piece at a time, so that a long export is never whole in memory. */
#ifndef SELFPROF_TOOL_JSON_STREAM_H
#define SELFPROF_TOOL_JSON_STREAM_H

#include <jansson.h>
#include <stdio.h>

/* Writes a value, and releases it. */
static inline void json_put(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
}

/* Writes a whole document for people to read too, and releases it. */
static inline void json_put_document(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
	putc('\n', out);
	json_decref(value);
}

/* Writes an object without its closing brace, and a comma, so that members can follow; and releases it.
 * Its real numbers get this many digits, or all with 0. */
static inline void json_put_open_rounded(FILE *out, json_t *object, int digits)
{
	putc('{', out);
	json_dumpf(object, out, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(digits));
	putc(',', out);
	json_decref(object);
}

static inline void json_put_open(FILE *out, json_t *object)
{
	json_put_open_rounded(out, object, 0);
}

/* Writes the member `"key":[...]`. The last argument is a statement that writes the element `i`; it is run
 * for each `i` below `count` that is `wanted`, after `lead`. */
#define JSON_PUT_CHOSEN(out, key, count, wanted, lead, ...)                          \
	do {                                                                         \
		const char *separator = lead;                                        \
		fputs("\"" key "\":[", out);                                         \
		for (size_t i = 0; i < (count) && (i % 1024 || !ferror(out)); i++) { \
			if (!(wanted))                                               \
				continue;                                            \
			for (; *separator; separator++)                              \
				putc(*separator, out);                               \
			separator = "," lead;                                        \
			__VA_ARGS__;                                                 \
		}                                                                    \
		putc(']', out);                                                      \
	} while (0)

#define JSON_PUT_ARRAY(out, key, count, ...) JSON_PUT_CHOSEN(out, key, count, 1, "", __VA_ARGS__)

/* The same with each element on a line of its own. */
#define JSON_PUT_ROWS(out, key, count, ...) JSON_PUT_CHOSEN(out, key, count, 1, "\n", __VA_ARGS__)

#endif
