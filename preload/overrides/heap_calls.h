/* What the overrides of malloc and of operator new share. */
#ifndef SELFPROF_OVERRIDES_HEAP_CALLS_H
#define SELFPROF_OVERRIDES_HEAP_CALLS_H

#include "sources/heap.h"

/* Evaluates a call that gives a block of `size` bytes, and counts that. Allocators build some of their
 * functions on others, and then the inner override has counted it already. Nothing is left to undo if the
 * call throws. */
#define HEAP_COUNTED(size, call)                                                                \
	({                                                                                      \
		uint64_t remaining = heap_countdown.remaining, visits = heap_countdown.visits;  \
		void *counted_block = call;                                                     \
		if (remaining == heap_countdown.remaining && visits == heap_countdown.visits && \
		    !heap_passes(size))                                                         \
			heap_consider(counted_block, size);                                     \
		counted_block;                                                                  \
	})

/* Must come before the first dlopen, which allocates before it adds anything to the loader's list. */
void heap_withdraw_operators(void);

#endif
