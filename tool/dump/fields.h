/* Takes numbers and bytes from a record's payload. Past its end they are zero and empty. */
#ifndef SELFPROF_TOOL_FIELDS_H
#define SELFPROF_TOOL_FIELDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fields {
	const uint8_t *at, *end;
	bool bad;
};

static inline uint64_t take_number(struct fields *fields)
{
	uint64_t value = 0;

	if (fields->at == fields->end)
		return 0;
	for (unsigned shift = 0; shift < 64 && fields->at < fields->end; shift += 7) {
		uint8_t byte = *fields->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	fields->bad = true;
	return 0;
}

static inline uint64_t take_below(struct fields *fields, uint64_t limit)
{
	uint64_t value = take_number(fields);

	fields->bad |= value >= limit;
	return value < limit ? value : 0;
}

static inline struct fields take_bytes(struct fields *fields)
{
	uint64_t size = take_number(fields);
	const uint8_t *start = fields->at;

	if (size > (size_t)(fields->end - start))
		fields->bad = true;
	else
		fields->at += size;
	return (struct fields){start, fields->at, false};
}

#endif
