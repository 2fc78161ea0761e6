/* A block with a guard page takes two of the mappings that vm.max_map_count allows the host. So only the
 * first few are mapped singly, and the rest are cut from slabs, at one mapping for 64. */
#include "capture/blocks.h"

#include "capture/thread.h"

#define MOST_SINGLES 128
#define SLAB_BLOCKS 64
#define MOST_SLABS (MOST_THREADS / SLAB_BLOCKS)
#define GUARD_INSTALL 102 /* MADV_GUARD_INSTALL, of Linux 6.13: a guard that splits no mapping */

static int singles;
BULKY static struct slab {
	char *base;     /* never unmapped */
	uint64_t taken; /* a bit for each block */
} slabs[MOST_SLABS];
static bool has_slabs;

static char *map_single(size_t stride)
{
	char *guard = sys_map_zeros(stride);

	if (guard)
		sys(mprotect, guard, process.page_size, PROT_NONE);
	return guard;
}

static char *base_of(struct slab *slab, size_t stride)
{
	char *base = load_acquire(slab->base), *mapped;

	if (base || !(mapped = sys_map_zeros(SLAB_BLOCKS * stride)))
		return base;
	/* A huge page would make all the blocks in it resident at the first touch. */
	if (!profiler.has_own_filter)
		sys(madvise, mapped, SLAB_BLOCKS * stride, MADV_NOHUGEPAGE);
	store_relaxed(has_slabs, true);
	if (__atomic_compare_exchange_n(&slab->base, &base, mapped, false, __ATOMIC_ACQ_REL,
	                                __ATOMIC_ACQUIRE))
		return mapped;
	sys(munmap, mapped, SLAB_BLOCKS * stride);
	return base;
}

static char *cut_from_slab(size_t stride)
{
	for (struct slab *slab = slabs; slab < slabs + MOST_SLABS; slab++) {
		for (uint64_t taken; (taken = load_relaxed(slab->taken)) != UINT64_MAX;) {
			char *base = base_of(slab, stride);
			int place = __builtin_ctzll(~taken);
			uint64_t bit = (uint64_t)1 << place;

			if (!base)
				return NULL;
			if (__atomic_fetch_or(&slab->taken, bit, __ATOMIC_ACQUIRE) & bit)
				continue;
			if (!profiler.has_own_filter)
				sys(madvise, base + place * stride, process.page_size, GUARD_INSTALL);
			return base + place * stride;
		}
	}
	return NULL;
}

char *blocks_take(size_t size)
{
	size_t stride = process.page_size + size;
	char *guard = load_relaxed(singles) < MOST_SINGLES ? NULL : cut_from_slab(stride);

	if (!guard && (guard = map_single(stride)))
		add_atomic(singles, 1);
	return guard ? guard + process.page_size : NULL;
}

void blocks_give_back(char *block, size_t size)
{
	size_t stride = process.page_size + size;

	for (struct slab *slab = slabs;
	     load_relaxed(has_slabs) && slab < slabs + MOST_SLABS && load_acquire(slab->base); slab++) {
		size_t place = ((uintptr_t)block - (uintptr_t)slab->base) / stride;

		if (place >= SLAB_BLOCKS)
			continue;
		/* That fails where the host has locked it, and a block that is not zeroed cannot be used
		 * again. */
		if (sys(madvise, block, size, MADV_DONTNEED) == 0)
			__atomic_fetch_and(&slab->taken, ~((uint64_t)1 << place), __ATOMIC_RELEASE);
		return;
	}
	sys(munmap, block - process.page_size, stride);
	add_atomic(singles, -1);
}

void blocks_unlock_slabs(size_t size)
{
	for (struct slab *slab = slabs; slab < slabs + MOST_SLABS && load_acquire(slab->base); slab++)
		sys(munlock, slab->base, SLAB_BLOCKS * (process.page_size + size));
}
