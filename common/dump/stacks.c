/* Turns walks into FRAME, FUNCTION and MODULE records. */
#include "common/dump/stacks.h"

#include <errno.h>

#include "common/base/cache.h"
#include "common/base/process.h"
#include "common/dump/definitions.h"
#include "common/dump/module_record.h"
#include "common/unwind/rules.h"

#define ID_TABLE_BITS 14
/* A writer may be a few dumps behind, and must not draw on the newest one's ids. */
#define GENERATIONS 16

BULKY static struct cache_entry id_table[1 << ID_TABLE_BITS][2];
static struct {
	uint32_t last[ID_KINDS];
} __attribute__((aligned(64))) counters[GENERATIONS];

static struct cache_entry *bucket(uint64_t key)
{
	return id_table[key >> (64 - ID_TABLE_BITS)];
}

static uint64_t salted(const struct writer *writer, uint64_t key)
{
	return key + writer->generation * 0xd6e8feb86659fd93;
}

uint32_t ids_find(const struct writer *writer, uint64_t key)
{
	uint64_t id;

	return cache_pair_get(bucket(key), salted(writer, key), &id) ? (uint32_t)id : 0;
}

uint32_t ids_next(const struct writer *writer, enum id_kind kind)
{
	return add_atomic(counters[writer->generation % GENERATIONS].last[kind], 1);
}

void ids_remember(const struct writer *writer, uint64_t key, uint32_t id)
{
	cache_pair_put(bucket(key), salted(writer, key), id);
}

void ids_prepare(uint32_t generation)
{
	for (int kind = 0; kind < ID_KINDS; kind++)
		store_relaxed(counters[(generation + GENERATIONS / 4) % GENERATIONS].last[kind], 0);
}

static void make_resident(struct cache_entry *table, size_t size)
{
	const int populate_write = 23; /* MADV_POPULATE_WRITE, of Linux 5.14 */
	size_t into_page = (uintptr_t)table % process.page_size;

	if (sys(madvise, (char *)table - into_page, into_page + size, populate_write) != -EINVAL)
		return;
	for (size_t at = 0; at < size; at += process.page_size)
		add_atomic(table[at / sizeof *table].value, 0);
}

void stacks_warm_up(void)
{
	static pid_t warmed_by; /* a forked child has to copy the pages */

	if (load_relaxed(warmed_by) == process.pid || swap_atomic(warmed_by, process.pid) == process.pid)
		return;
	make_resident((struct cache_entry *)id_table, sizeof id_table);
	make_resident((struct cache_entry *)rule_cache, sizeof rule_cache);
}

/* The id is 0 for a function whose name is lost, or that a reader would have no room for. */
__attribute__((noinline)) static bool intern_function(struct writer *writer, uint32_t serial, uint32_t *id)
{
	uint64_t key = mix(script_frame(serial, 0));
	struct script_function function;

	if ((*id = ids_find(writer, key)) || !functions_get(serial, &function))
		return true;
	if ((*id = ids_next(writer, ID_FUNCTION)) >= SELFPROF_DUMP_MAX_FUNCTIONS) {
		*id = 0;
		return true;
	}
	if (!define_function(writer, *id, &function))
		return false;
	ids_remember(writer, key, *id);
	return true;
}

static bool describe_module(struct writer *writer, walk_frame frame)
{
	struct module *module = &modules[walk_frame_module(frame)];

	if (!module->id)
		module_record_stray(writer, walk_frame_address(frame));
	return !module->id || load_acquire(module->described) == writer->generation ||
	       module_record_write(writer, module);
}

static uint32_t add_frame(struct writer *writer, uint32_t caller, walk_frame frame)
{
	uint32_t function = 0;

	if (is_script_frame(frame) ? !intern_function(writer, script_frame_serial(frame), &function)
	                           : !is_kernel_frame(frame) && !describe_module(writer, frame))
		return 0;

	uint32_t id = ids_next(writer, ID_FRAME);
	return define_frame(writer, id, caller, frame, &modules[walk_frame_module(frame)], function) ? id : 0;
}

/* The key of a frame depends on its callers' keys, not their ids, so all can be fetched at once. */
static inline uint64_t frame_key(uint64_t caller_key, walk_frame frame)
{
	return mix(caller_key ^ frame);
}

/* Puts the walk in the memo, and returns how many of its frames the dump has, with the last one's id. */
static inline unsigned count_known(const struct writer *writer, struct stack_memo *memo,
                                   const struct walk *walk, uint32_t *id)
{
	struct memo_entry *entries = memo->entries;
	const walk_frame *outermost = walk->frames + walk->count - 1;
	unsigned same = 0, limit = least(memo->count, walk->count);

	if (memo->generation != writer->generation || memo->epoch != walk->epoch)
		limit = 0;
	while (same < limit && entries[same].frame == *(outermost - same))
		same++;
	uint64_t key = same ? entries[same - 1].key : mix(~(uint64_t)walk->epoch);
	for (unsigned depth = same; depth < walk->count; depth++) {
		entries[depth].frame = *(outermost - depth);
		entries[depth].key = key = frame_key(key, entries[depth].frame);
		entries[depth].id = 0;
		__builtin_prefetch(bucket(key));
	}
	*memo = (struct stack_memo){entries, same, writer->generation, walk->epoch};

	/* The deepest frame that the dump has already. Those above it need no id unless a later stack leaves
	 * them. */
	unsigned known = walk->count;
	for (; known && !entries[known - 1].id; known--)
		if ((entries[known - 1].id = ids_find(writer, entries[known - 1].key)))
			break;
	*id = known ? entries[known - 1].id : 0;
	return known;
}

bool stacks_find(const struct writer *writer, struct stack_memo *memo, const struct walk *walk, uint32_t *id)
{
	if (count_known(writer, memo, walk, id) < walk->count)
		return false;
	memo->count = walk->count;
	return true;
}

bool stacks_intern(struct writer *writer, struct stack_memo *memo, const struct walk *walk, uint32_t *id)
{
	struct memo_entry *entries = memo->entries;

	for (unsigned known = count_known(writer, memo, walk, id); known < walk->count; known++) {
		if (!(*id = add_frame(writer, *id, entries[known].frame)))
			return false;
		entries[known].id = *id;
		ids_remember(writer, entries[known].key, *id);
	}
	memo->count = walk->count;
	return true;
}
