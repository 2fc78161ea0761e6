/* Reads machine code, a stretch at a time. Never by plain loads: hosts protect, patch and free their code. */
#ifndef SELFPROF_UNWIND_CODE_H
#define SELFPROF_UNWIND_CODE_H

#include "common/base/arch.h"
#include "common/unwind/space.h"

/* A path is gone over twice, and strays into the cold end of its function, so a few stretches are kept. */
#define CODE_STRETCHES 4
#define CODE_STRETCH_BYTES 1536

struct code_reader {
	const struct address_space *space;
	uintptr_t start, size; /* the addresses that `current` can serve */
	const uint8_t *current;
	unsigned effort; /* since the start, counted in instructions decoded */
	unsigned fetches;
	struct code_stretch {
		uintptr_t start, size;
		uint8_t bytes[CODE_STRETCH_BYTES];
	} stretches[CODE_STRETCHES];
};

static inline void code_start(struct code_reader *reader, const struct address_space *space)
{
	reader->space = space;
	reader->start = reader->size = reader->effort = reader->fetches = 0;
}

bool code_fetch(struct code_reader *reader, uintptr_t address);

/* A copy of the address, with ARCH_CODE_WINDOW bytes on either side that last until the next call; or NULL.
 */
static inline const uint8_t *code_at(struct code_reader *reader, uintptr_t address)
{
	if (address - reader->start >= reader->size && !code_fetch(reader, address))
		return NULL;
	return reader->current + ARCH_CODE_WINDOW + (address - reader->start);
}

/* The call that would return to the address, if there is one. */
static inline enum arch_call code_call_before(struct code_reader *reader, uintptr_t address,
                                              uintptr_t *target)
{
	const uint8_t *code = code_at(reader, address);

	return code ? arch_code_call_before(code, address, target) : ARCH_NO_CALL;
}

/* Where a call to `target` arrives, past any PLT stub. */
uintptr_t code_past_stub(struct code_reader *reader, uintptr_t target);

#endif
