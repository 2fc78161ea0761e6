/* The two formats are CPython's Objects/lnotab_notes.txt (3.10) and InternalDocs/code_objects.md. */
#include "common/python/line_table.h"

enum { PAIR_NO_LINE = -128, INSTRUCTION_SIZE = 2 };
enum { ENTRY_START = 0x80, FORM_ONE_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG = 14 };
enum { DIGIT_BITS = 6, DIGIT_MORE = 1 << DIGIT_BITS, MOST_DIGITS = 6 };

static size_t feed_pairs(struct line_search *search, const uint8_t *bytes, size_t size)
{
	size_t at = 0;

	for (; at + 2 <= size && !search->found; at += 2) {
		search->line += (int8_t)bytes[at + 1] == PAIR_NO_LINE ? 0 : (int8_t)bytes[at + 1];
		search->instruction -= bytes[at] / INSTRUCTION_SIZE;
		search->found = search->instruction < 0;
	}
	return at;
}

static int64_t signed_number(const uint8_t *bytes, size_t size)
{
	int64_t value = 0;

	for (size_t i = 0; i < size && i < MOST_DIGITS; i++) {
		value |= (int64_t)(bytes[i] % DIGIT_MORE) << i * DIGIT_BITS;
		if (!(bytes[i] & DIGIT_MORE))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

size_t line_search_feed(struct line_search *search, const uint8_t *bytes, size_t size, bool is_last)
{
	size_t at = 0;

	if (search->in_pairs)
		return feed_pairs(search, bytes, size);
	/* Only an entry's first byte has its top bit set, so columns are passed over unread. */
	for (; at + (is_last ? 0 : LINE_ENTRY_MAX) < size && !search->found; at++) {
		unsigned form = bytes[at] >> 3 & 0xf;

		if (!(bytes[at] & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			search->line += signed_number(bytes + at + 1, size - at - 1);
		else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
			search->line += form - FORM_ONE_LINE;
		search->instruction -= (bytes[at] & 7) + 1;
		search->found = search->instruction < 0;
	}
	return at;
}
