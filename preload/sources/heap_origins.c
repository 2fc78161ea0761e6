/* Origins are appended to an arena. When that is full, those that a block still names move to a new one. */
#include "sources/heap_origins.h"

#include "sources/heap_table.h"

#define SMALLEST_ARENA (256 << 10)
#define LARGEST_ARENA (256 << 20)
#define RECENT_BITS 14
/* Once the largest arena is nearly full of what is in use, this many are turned away before the next try. */
#define PATIENCE (1 << 16)

/* The frames follow, and then the labels' text. */
struct block_origin {
	uint64_t hash;
	struct stack_ids ids;
	uint32_t moved_to, epoch, count;
	uint16_t labels_size;
	uint8_t end;
	bool recovered : 1, guessed : 1;
	walk_frame frames[];
};

static struct origin_arena {
	char *base; /* a handle is an offset from here */
	size_t size, used, survived;
	unsigned refusals_left;
} arena;
/* By hash. One that is forgotten is kept twice. */
BULKY static uint32_t recent[1 << RECENT_BITS];

static struct block_origin *origin_at(uint32_t origin)
{
	return (struct block_origin *)(arena.base + origin);
}

static size_t size_of(size_t count, size_t labels_size)
{
	return sizeof(struct block_origin) + count * sizeof(walk_frame) + round_up(labels_size, 8);
}

static uint32_t *recent_of(uint64_t hash)
{
	return &recent[hash >> (64 - RECENT_BITS)];
}

static void move_to(struct origin_arena *fresh)
{
	struct tracked_block block;
	struct block_details *details;

	memset(recent, 0, sizeof recent);
	for (size_t slot = 0; (details = heap_table_next(&slot, &block));) {
		struct block_origin *origin = details->origin ? origin_at(details->origin) : NULL;

		if (origin && !origin->moved_to) {
			memcpy(fresh->base + fresh->used, origin,
			       size_of(origin->count, origin->labels_size));
			*recent_of(origin->hash) = origin->moved_to = fresh->used;
			fresh->used += size_of(origin->count, origin->labels_size);
		}
		details->origin = origin ? origin->moved_to : 0;
	}
	fresh->survived = fresh->used;
	heap_unmap(arena.base, arena.size);
	arena = *fresh;
}

static bool make_room(size_t size)
{
	size_t wanted = most(arena.size, SMALLEST_ARENA) * (arena.survived + size > arena.size / 4 ? 2 : 1);
	struct origin_arena fresh = {.size = least(wanted, LARGEST_ARENA), .used = sizeof(uint64_t)};

	if (arena.refusals_left && arena.refusals_left--)
		return false;
	if ((fresh.base = heap_map(fresh.size)))
		move_to(&fresh);
	if (!fresh.base || (arena.size == LARGEST_ARENA && arena.used > LARGEST_ARENA / 8 * 7))
		arena.refusals_left = PATIENCE;
	return arena.used + size <= arena.size;
}

uint32_t heap_origin_keep(const struct captured_stack *stack)
{
	const struct walk *walk = &stack->walk;
	size_t labels_size = stack->labels->changing ? 0 : stack->labels->size;
	size_t size = size_of(walk->count, labels_size);
	uint64_t hash = hash_bytes(stack->labels->text, labels_size) ^ (uint64_t)walk->epoch << 16 ^
	                walk_sample_bits(walk);

	for (unsigned i = 0; i < walk->count; i++)
		hash = mix(hash ^ walk->frames[i]);
	if (arena.base && *recent_of(hash) && origin_at(*recent_of(hash))->hash == hash)
		return *recent_of(hash);
	if (arena.used + size > arena.size && !make_room(size))
		return 0;

	/* A generation that no dump has makes capture_emit check that the modules' indexes still hold. */
	struct block_origin *origin = origin_at(arena.used);
	*origin = (struct block_origin){hash,
	                                {.generation = UINT32_MAX},
	                                0,
	                                walk->epoch,
	                                walk->count,
	                                labels_size,
	                                walk->end,
	                                walk->recovered,
	                                walk->guessed};
	memcpy(origin->frames, walk->frames, walk->count * sizeof(walk_frame));
	memcpy(origin->frames + walk->count, stack->labels->text, labels_size);
	*recent_of(hash) = arena.used;
	arena.used += size;
	return *recent_of(hash);
}

struct captured_stack heap_origin_stack(uint32_t handle, struct labels *labels)
{
	if (!handle)
		return STACK_NOT_SEEN;

	struct block_origin *origin = origin_at(handle);
	labels->size = origin->labels_size;
	labels->changing = false;
	memcpy(labels->text, origin->frames + origin->count, origin->labels_size);
	return (struct captured_stack){.walk = {.frames = origin->frames,
	                                        .count = origin->count,
	                                        .end = origin->end,
	                                        .recovered = origin->recovered,
	                                        .guessed = origin->guessed,
	                                        .epoch = origin->epoch},
	                               .labels = labels,
	                               .ids = origin->ids};
}

void heap_origin_note_ids(uint32_t origin, struct stack_ids ids)
{
	if (origin && ids.generation)
		origin_at(origin)->ids = ids;
}

void heap_origins_after_fork(void)
{
	arena = (struct origin_arena){0};
}
