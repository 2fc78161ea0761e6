/* JSON too long to build in memory first: the exports that hold a number for every sample. */
#ifndef SELFPROF_TOOL_PAGE_JSON_STREAM_H
#define SELFPROF_TOOL_PAGE_JSON_STREAM_H

#include <jansson.h>
#include <stdio.h>

/* Writes a value, and releases it. */
static inline void json_put(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
}

/* Writes an object without its closing brace, and a comma, so that members can follow; and releases it. */
static inline void json_put_open(FILE *out, json_t *object)
{
	putc('{', out);
	json_dumpf(object, out, JSON_COMPACT | JSON_EMBED);
	putc(',', out);
	json_decref(object);
}

/* Writes the member `"key":[...]`, where the statement after `count` writes the element `i`. */
#define JSON_PUT_ARRAY(out, key, count, ...)           \
	do {                                           \
		fputs("\"" key "\":[", out);           \
		for (size_t i = 0; i < (count); i++) { \
			if (i)                         \
				putc(',', out);        \
			__VA_ARGS__;                   \
		}                                      \
		putc(']', out);                        \
	} while (0)

#endif
