/* The first tier of the unwinder: from an address to a rule that fits in a word, through a cache. */
#ifndef SELFPROF_UNWIND_RULES_H
#define SELFPROF_UNWIND_RULES_H

#include "common/base/cache.h"
#include "common/unwind/code.h"
#include "common/unwind/modules.h"

enum rule_kind {
	RULE_FROM_SP = 1, /* the caller's stack pointer (the CFA) is sp + cfa_offset */
	RULE_FROM_FP,     /* fp + cfa_offset */
	RULE_REALIGNED,   /* read from fp + cfa_offset; the caller's fp is at fp + fp_slot */
	RULE_NO_DATA,     /* only the code itself can help */
	RULE_GO_SWITCH,   /* Go's runtime has moved to another stack */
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

/* RULE_NO_DATA has no use for slots, and keeps this in one. */
static inline bool rule_follows_no_call(union rule rule)
{
	return rule.kind == RULE_NO_DATA && rule.ra_slot;
}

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

static inline struct cache_entry *rule_bucket(const struct address_space *space, uintptr_t address)
{
	return space->rules[(address ^ address >> RULE_CACHE_BITS) % (1 << RULE_CACHE_BITS)];
}

/* Works the rule out and, unless the address is not code, caches it. */
union rule rules_learn(struct code_reader *reader, uintptr_t address, bool interrupted, uint32_t epoch);

#endif
