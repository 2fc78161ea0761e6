/* Stores each stack once, as a path in a tree of FRAME records. */
#ifndef SELFPROF_DUMP_STACKS_H
#define SELFPROF_DUMP_STACKS_H

#include "common/dump/writer.h"
#include "common/unwind/walk.h"

struct memo_entry {
	walk_frame frame;
	uint64_t key; /* a hash of the path from the root */
	uint32_t id;  /* 0 until looked up */
};

/* A thread's last stack, outermost first. Most of its next stack will be the same. */
struct stack_memo {
	struct memo_entry *entries;
	unsigned count;
	uint32_t generation, epoch;
};

/* Gives the id of the walk's innermost frame, after defining whatever the writer's dump lacks. */
bool stacks_intern(struct writer *writer, struct stack_memo *memo, const struct walk *walk, uint32_t *id);

/* The same, but fails rather than define anything, and so needs no signals blocked. */
bool stacks_find(const struct writer *writer, struct stack_memo *memo, const struct walk *walk, uint32_t *id);

/* The host has had the caches since the last sample. This lets the memo arrive during the walk. */
static inline void stacks_prefetch(const struct stack_memo *memo)
{
	for (unsigned i = 0; i < least(memo->count, 32); i += 2)
		__builtin_prefetch(&memo->entries[i], 1);
}

/* Makes the tables resident at one stroke, which a process that will take few samples is better without. */
void stacks_warm_up(void);

/* Ids within the writer's dump, by a 64-bit hash of what they stand for. The table has a fixed size and
 * may forget one, which costs a second definition and nothing else. */
enum id_kind { ID_FRAME, ID_LABELS, ID_FUNCTION, ID_KINDS };
uint32_t ids_find(const struct writer *writer, uint64_t key);
uint32_t ids_next(const struct writer *writer, enum id_kind kind);
void ids_remember(const struct writer *writer, uint64_t key, uint32_t id);

/* Starts the ids afresh for a dump that is some way ahead of this one, and so has no writer yet. */
void ids_prepare(uint32_t generation);

#endif
