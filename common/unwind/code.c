/* Copies stretches of code out of an address space. */
#include "common/unwind/code.h"

#define SMALLEST_PAGE 4096
#define FETCH_EFFORT 50

static bool fill(const struct address_space *space, struct code_stretch *stretch, uintptr_t address)
{
	uintptr_t first = address - ARCH_CODE_WINDOW, page = address & -(uintptr_t)SMALLEST_PAGE;

	stretch->start = address;
	stretch->size = 0;
	if (!space->copy(space, stretch->bytes, first, sizeof stretch->bytes)) {
		/* At the edge of a mapping, what lies beyond reads as zeros. */
		uintptr_t from = most(first, page),
			  to = least(first + sizeof stretch->bytes, page + SMALLEST_PAGE);

		memset(stretch->bytes, 0, sizeof stretch->bytes);
		if (to - from == sizeof stretch->bytes ||
		    !space->copy(space, stretch->bytes + (from - first), from, to - from))
			return false;
		stretch->size = least(to - address, sizeof stretch->bytes - 2 * ARCH_CODE_WINDOW);
		return true;
	}
	stretch->size = sizeof stretch->bytes - 2 * ARCH_CODE_WINDOW;
	return true;
}

bool code_fetch(struct code_reader *reader, uintptr_t address)
{
	struct code_stretch *stretch = reader->stretches,
			    *end = stretch + least(reader->fetches, CODE_STRETCHES);

	reader->size = 0;
	if (address < SMALLEST_PAGE || address >> 56)
		return false;
	while (stretch < end && address - stretch->start >= stretch->size)
		stretch++;
	if (stretch == end) {
		stretch = &reader->stretches[reader->fetches++ % CODE_STRETCHES];
		reader->effort += FETCH_EFFORT;
		if (!fill(reader->space, stretch, address))
			return false;
	}
	reader->start = stretch->start;
	reader->size = stretch->size;
	reader->current = stretch->bytes;
	return true;
}

uintptr_t code_past_stub(struct code_reader *reader, uintptr_t target)
{
	const uint8_t *code = code_at(reader, target);
	uintptr_t slot = code ? arch_code_plt_slot(code, target) : 0, function;

	return slot && reader->space->copy(reader->space, &function, slot, sizeof function) ? function
	                                                                                    : target;
}
