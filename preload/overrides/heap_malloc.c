/* malloc and its family. Each passes the call to whichever allocator the host would have reached. */
#include <malloc.h>
#include <stdlib.h>

#include "capture/capture.h"
#include "overrides/heap_calls.h"
#include "overrides/override.h"

static void *first_malloc(size_t size);
static void *first_calloc(size_t count, size_t size);
static void first_free(void *block);

/* These three cannot afford NEXT's test. */
static void *(*next_malloc)(size_t size) = first_malloc;
static void *(*next_calloc)(size_t count, size_t size) = first_calloc;
static void (*next_free)(void *block) = first_free;

static void find_allocator(void)
{
	heap_withdraw_operators();
	store_relaxed(next_free, NEXT(free));
	store_relaxed(next_calloc, NEXT(calloc));
	store_relaxed(next_malloc, NEXT(malloc));
}

static void *first_malloc(size_t size)
{
	find_allocator();
	return next_malloc(size);
}

static void *first_calloc(size_t count, size_t size)
{
	find_allocator();
	return next_calloc(count, size);
}

static void first_free(void *block)
{
	find_allocator();
	next_free(block);
}

UNSEEN_FRAME __attribute__((noinline)) static void *malloc_and_count(size_t size)
{
	return HEAP_COUNTED(size, next_malloc(size));
}

OVERRIDE(void *, malloc, (size_t size))
{
	return heap_passes(size) ? next_malloc(size) : malloc_and_count(size);
}

static size_t product(size_t count, size_t size)
{
	size_t all;

	return __builtin_mul_overflow(count, size, &all) ? SIZE_MAX : all;
}

UNSEEN_FRAME __attribute__((noinline)) static void *calloc_and_count(size_t count, size_t size)
{
	return HEAP_COUNTED(product(count, size), next_calloc(count, size));
}

OVERRIDE(void *, calloc, (size_t count, size_t size))
{
	return heap_passes(product(count, size)) ? next_calloc(count, size) : calloc_and_count(count, size);
}

__attribute__((noinline)) static void release_and_free(void *block)
{
	heap_release(block);
	next_free(block);
}

OVERRIDE(void, free, (void *block))
{
	if (heap_may_track(block))
		release_and_free(block);
	else
		next_free(block);
}

/* C23's, which an older allocator lacks. */
OVERRIDE(void, free_sized, (void *block, size_t size))
{
	(void)size;
	override_free(block);
}

OVERRIDE(void, free_aligned_sized, (void *block, size_t alignment, size_t size))
{
	(void)alignment;
	(void)size;
	override_free(block);
}

/* A block is gone if there is a new one, or none was asked for. The new one counts as a whole allocation. */
#define RESIZED(old, size, call)                                              \
	({                                                                    \
		bool tracked = heap_may_track(old);                           \
		uint64_t moment = tracked ? heap_moment() : 0;                \
		HEAP_COUNTED(size, ({                                         \
				     void *moved = call;                      \
				     if (tracked && (moved || !(size)))       \
					     heap_release_as_of(old, moment); \
				     moved;                                   \
			     }));                                             \
	})

UNSEEN_FRAME OVERRIDE(void *, realloc, (void *old, size_t size))
{
	return RESIZED(old, size, NEXT_OF(realloc)(old, size));
}

UNSEEN_FRAME OVERRIDE(void *, reallocarray, (void *old, size_t count, size_t size))
{
	return RESIZED(old, product(count, size), NEXT_OF(reallocarray)(old, count, size));
}

UNSEEN_FRAME OVERRIDE(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
	int error;

	HEAP_COUNTED(size, (error = NEXT_OF(posix_memalign)(block, alignment, size)) ? NULL : *block);
	return error;
}

#define OVERRIDE_ALIGNED(name, parameters, ...)                        \
	UNSEEN_FRAME OVERRIDE(void *, name, parameters)                \
	{                                                              \
		return HEAP_COUNTED(size, NEXT_OF(name)(__VA_ARGS__)); \
	}

OVERRIDE_ALIGNED(aligned_alloc, (size_t alignment, size_t size), alignment, size)
OVERRIDE_ALIGNED(memalign, (size_t alignment, size_t size), alignment, size)
OVERRIDE_ALIGNED(valloc, (size_t size), size)
OVERRIDE_ALIGNED(pvalloc, (size_t size), size)
