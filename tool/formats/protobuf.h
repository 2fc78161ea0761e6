/* Appends fields in the wire format of Protocol Buffers. */
#ifndef SELFPROF_TOOL_PROTOBUF_H
#define SELFPROF_TOOL_PROTOBUF_H

#include <glib.h>
#include <stdint.h>

enum { PROTOBUF_VARINT = 0, PROTOBUF_BYTES = 2 };

/* Alone, this is an element of a packed field. */
static inline void protobuf_varint(GString *out, uint64_t value)
{
	for (; value > 127; value >>= 7)
		g_string_append_c(out, (char)(value | 128));
	g_string_append_c(out, (char)value);
}

/* Zero is every number's default, and is left out. */
static inline void protobuf_number(GString *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	protobuf_varint(out, field << 3 | PROTOBUF_VARINT);
	protobuf_varint(out, value);
}

static inline void protobuf_bytes(GString *out, unsigned field, const char *bytes, size_t size)
{
	protobuf_varint(out, field << 3 | PROTOBUF_BYTES);
	protobuf_varint(out, size);
	g_string_append_len(out, bytes, size);
}

/* A message or a packed field. `inner` is emptied, ready for the next. */
static inline void protobuf_nest(GString *out, unsigned field, GString *inner)
{
	protobuf_bytes(out, field, inner->str, inner->len);
	g_string_truncate(inner, 0);
}

#endif
