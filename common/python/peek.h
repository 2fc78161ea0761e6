/* Looks at an interpreter's memory through a small copy that the kernel makes, and so never faults. */
#ifndef SELFPROF_PYTHON_PEEK_H
#define SELFPROF_PYTHON_PEEK_H

#include "common/python/layout.h"
#include "common/unwind/memory.h"

#define PEEK_MOST 2048

struct peephole {
	struct memory_span copied;
	uint8_t bytes[PEEK_MOST];
};

static inline void peephole_clear(struct peephole *hole)
{
	hole->copied.size = 0;
}

/* The `size` bytes at an address, until the next call; or NULL. As far as their pages reach, the copy takes
 * in `before` and `after` them too, for the calls to come. All three add up to PEEK_MOST at most. */
const uint8_t *peek(struct peephole *hole, uintptr_t address, size_t size, size_t before, size_t after);

#define PEEKS_AT_ONCE 3

/* Fills each hole from its address with one system call for all, with up to `size` bytes or with none. */
void peek_ahead(struct peephole *const holes[PEEKS_AT_ONCE], const uintptr_t addresses[PEEKS_AT_ONCE],
                size_t size);

/* 0 if it cannot be read. */
uintptr_t peek_word(uintptr_t address);

static inline uintptr_t word_at(const uint8_t *bytes, size_t offset)
{
	return *(const memory_any_word *)(bytes + offset);
}

static inline int32_t int_at(const uint8_t *bytes, size_t offset)
{
	typedef int32_t __attribute__((may_alias, aligned(1))) any_int;

	return *(const any_int *)(bytes + offset);
}

/* Calls `visit` for each interpreter, until that returns false. */
void python_visit_interpreters(const struct python *python,
                               bool (*visit)(uintptr_t interpreter, void *context), void *context);

#endif
