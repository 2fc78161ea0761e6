/* A copy costs about a microsecond whatever its size, so one is made to serve several reads. */
#include "common/python/peek.h"

#define SMALLEST_PAGE 4096
#define MOST_INTERPRETERS 256

const uint8_t *peek(struct peephole *hole, uintptr_t address, size_t size, size_t before, size_t after)
{
	uintptr_t end = address + size;

	if (!span_holds(hole->copied, address) || end - hole->copied.start > hole->copied.size) {
		uintptr_t start = address - least(before, address % SMALLEST_PAGE);

		end += least(after, round_up(end, SMALLEST_PAGE) - end);
		peephole_clear(hole);
		if (!memory_copy(hole->bytes, start, end - start))
			return NULL;
		hole->copied = (struct memory_span){start, end - start};
	}
	return hole->bytes + (address - hole->copied.start);
}

void peek_ahead(struct peephole *const holes[PEEKS_AT_ONCE], const uintptr_t addresses[PEEKS_AT_ONCE],
                size_t size)
{
	struct iovec to[PEEKS_AT_ONCE], from[PEEKS_AT_ONCE];

	for (int i = 0; i < PEEKS_AT_ONCE; i++) {
		to[i] = (struct iovec){holes[i]->bytes,
		                       least(size, SMALLEST_PAGE - addresses[i] % SMALLEST_PAGE)};
		from[i] = (struct iovec){(void *)addresses[i], to[i].iov_len};
	}

	long left = memory_copy_pieces(to, from, PEEKS_AT_ONCE);
	for (int i = 0; i < PEEKS_AT_ONCE; i++) {
		left -= (long)to[i].iov_len;
		holes[i]->copied = (struct memory_span){addresses[i], left >= 0 ? to[i].iov_len : 0};
	}
}

uintptr_t peek_word(uintptr_t address)
{
	uintptr_t word;

	return memory_copy(&word, address, sizeof word) ? word : 0;
}

void python_visit_interpreters(const struct python *python,
                               bool (*visit)(uintptr_t interpreter, void *context), void *context)
{
	uintptr_t interpreter = peek_word(python->runtime.start + python->at[RUNTIME_INTERPRETERS]);

	for (int i = 0; interpreter && i < MOST_INTERPRETERS && visit(interpreter, context); i++)
		interpreter = peek_word(interpreter + python->at[INTERPRETER_NEXT]);
}
