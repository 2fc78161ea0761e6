/* Small arithmetic, and shorthands for atomic access to plain fields. */
#ifndef SELFPROF_BASE_UTIL_H
#define SELFPROF_BASE_UTIL_H

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For large or rarely used arrays. The linker sorts sections by name, so these come last, and the small
 * things that every process touches share pages: a page fault is the dearest step of a start. */
#define BULKY __attribute__((section(".bss.zz_bulky"), aligned(64)))

#define load_relaxed(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define load_acquire(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define load_ordered(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define store_relaxed(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define store_release(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
/* These two are sequentially consistent. The first gives the new value, the second the old. */
#define add_atomic(field, amount) __atomic_add_fetch(&(field), amount, __ATOMIC_SEQ_CST)
#define swap_atomic(field, value) __atomic_exchange_n(&(field), value, __ATOMIC_SEQ_CST)

static inline uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t most(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint64_t round_up(uint64_t value, uint64_t power_of_two)
{
	return (value + power_of_two - 1) & ~(power_of_two - 1);
}

/* A bijection that spreads every input bit over the result. */
static inline uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
	return x ^ x >> 32;
}

static inline uint64_t hash_bytes(const void *data, uint64_t size)
{
	uint64_t hash = size;

	for (uint64_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
	return mix(hash);
}

#endif
