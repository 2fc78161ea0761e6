/* The first tier of the unwinder: from an address to a rule that fits in a word, through a cache. */
#ifndef SELFPROF_UNWIND_RULES_H
#define SELFPROF_UNWIND_RULES_H

#include "base/cache.h"
#include "unwind/modules.h"

enum rule_kind {
	RULE_FROM_SP = 1, /* the caller's stack pointer (the CFA) is sp + cfa_offset */
	RULE_FROM_FP,     /* fp + cfa_offset */
	RULE_REALIGNED,   /* read from fp + cfa_offset; the caller's fp is at fp + fp_slot */
	RULE_GUESSED,     /* as FROM_SP, but read off the code rather than unwind data */
	RULE_NO_DATA,     /* only a frame pointer can help */
	RULE_OUTERMOST,
	RULE_COROUTINE, /* a return address that no call pushed: the start of makecontext's last function */
	RULE_SIGNAL,    /* the signal trampoline */
	RULE_ALL_REGISTERS, /* needs more than sp and fp: the stepper's, or libunwind's */
	RULE_NOT_CODE,
};

#define RULE_SLOT_BITS 11

union rule {
	struct {
		int64_t kind : 5;
		uint64_t module : MODULE_BITS;
		uint64_t permanent : 1; /* the module is never unloaded */
		/* In words from the CFA; 0 where the value is still in its register. */
		int64_t fp_slot : RULE_SLOT_BITS;
		int64_t ra_slot : RULE_SLOT_BITS;
		int64_t cfa_offset : 24;
	};
	uint64_t word;
};

#define RULE_CACHE_BITS 12
extern struct cache_entry rule_cache[1 << RULE_CACHE_BITS][2];

/* An address in a calling frame is its return address less one, so that it lies in the call. */
static inline uint64_t rule_key(uintptr_t address, uint32_t epoch)
{
	return address ^ (uint64_t)epoch << 48;
}

/* Any instruction can be interrupted, so where one rule holds for a whole block of them it is kept under
 * this. */
#define RULE_BLOCK 64
static inline uintptr_t rule_block(uintptr_t address)
{
	return address / RULE_BLOCK | (uintptr_t)1 << 63;
}

static inline struct cache_entry *rule_bucket(uintptr_t address)
{
	return rule_cache[(address ^ address >> RULE_CACHE_BITS) % (1 << RULE_CACHE_BITS)];
}

/* Works the rule out and, unless the address is not code, caches it. */
union rule rules_learn(uintptr_t address, bool interrupted, uint32_t epoch);

struct code_window {
	uint8_t before[ARCH_CODE_WINDOW], at[ARCH_CODE_WINDOW];
};

/* Copies the code around an address, for the arch_code_* functions. */
bool rules_read_code(const struct module *module, uintptr_t address, struct code_window *window);

static inline const uint8_t *code_at(const struct code_window *window)
{
	return (const uint8_t *)window + ARCH_CODE_WINDOW;
}

#endif
