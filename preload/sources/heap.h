/* What the allocator's overrides tell the heap source. All of it is in libselfprof-heap.so alone. */
#ifndef SELFPROF_SOURCES_HEAP_H
#define SELFPROF_SOURCES_HEAP_H

#include "sources/heap_table.h"

struct heap_countdown {
	uint64_t remaining; /* a block of this size or more is for heap_consider; 0 on a new thread */
	uint64_t visits;    /* to heap_consider */
	uint64_t random;
	bool is_drawn; /* `remaining` is an interval, and not just a time to look again */
};

extern __thread struct heap_countdown heap_countdown __attribute__((visibility("hidden")));

/* Counts the bytes, and says whether that is all there is to do. */
static inline bool heap_passes(size_t size)
{
	if (unlikely(size >= heap_countdown.remaining))
		return false;
	heap_countdown.remaining -= size;
	return true;
}

/* For a block that did not pass. NULL is a request that failed. */
void heap_consider(void *block, size_t size);

/* For a block that heap_may_track, before anything else can have its address. */
void heap_release(void *block);

/* realloc tells only afterwards whether the block is gone, and by then its address may be another's. The
 * first is for before the call, and its result says which block is meant. */
uint64_t heap_moment(void);
void heap_release_as_of(void *block, uint64_t moment);

#endif
