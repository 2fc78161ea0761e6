/* Takes DWARF's numbers and pointers from bytes that may be damaged. */
#ifndef SELFPROF_UNWIND_DWARF_CURSOR_H
#define SELFPROF_UNWIND_DWARF_CURSOR_H

#include <stdbool.h>
#include <string.h>

#include "common/base/util.h"

enum {
	POINTER_FORMAT = 0x0f,
	POINTER_BASE = 0x70,
	POINTER_PC_RELATIVE = 0x10,
	POINTER_UNSIGNED_4 = 0x03,
	POINTER_HEADER_RELATIVE_4 = 0x3b,
};

struct dwarf_cursor {
	uintptr_t at, end;
	uintptr_t shift; /* from a copy to the original */
	bool bad;
};

static inline bool skip(struct dwarf_cursor *in, uint64_t size)
{
	if (size > in->end - in->at) {
		in->at = in->end;
		in->bad = true;
		return false;
	}
	in->at += size;
	return true;
}

static inline uint64_t take(struct dwarf_cursor *in, size_t size)
{
	uint64_t value = 0;
	const void *at = (const void *)in->at;

	if (skip(in, size) && at)
		memcpy(&value, at, size);
	return value;
}

/* Signed values come back in two's complement, so that all arithmetic on them wraps. */
static inline uint64_t take_leb(struct dwarf_cursor *in, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	if (likely(in->at < in->end && *(const uint8_t *)in->at < 0x40))
		return *(const uint8_t *)in->at++;
	do {
		byte = take(in, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~(uint64_t)0 << shift : value;
}

static inline struct dwarf_cursor take_block(struct dwarf_cursor *in, uint64_t size)
{
	struct dwarf_cursor block = {.at = in->at, .shift = in->shift};

	block.bad = !skip(in, size);
	block.end = in->at;
	return block;
}

static inline uint64_t take_pointer(struct dwarf_cursor *in, uint8_t encoding)
{
	uint64_t base = (encoding & POINTER_BASE) == POINTER_PC_RELATIVE ? in->at + in->shift : 0;

	in->bad |= (encoding & POINTER_BASE) > POINTER_PC_RELATIVE;
	switch (encoding & POINTER_FORMAT) {
	case 0x0b:
		return base + (int32_t)take(in, 4);
	case 0x03:
		return base + take(in, 4);
	case 0x00:
	case 0x04:
	case 0x0c:
		return base + take(in, 8);
	case 0x02:
		return base + take(in, 2);
	case 0x0a:
		return base + (int16_t)take(in, 2);
	case 0x01:
	case 0x09:
		return base + take_leb(in, encoding & 8);
	default:
		in->bad = true;
		return 0;
	}
}

#endif
