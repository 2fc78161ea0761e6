/* mlockall. The library's memory is unlocked again, so that the host has all that its limit allows. */
#include <sys/mman.h>

#include "capture/profiler.h"
#include "capture/thread.h"
#include "common/base/process.h"
#include "overrides/override.h"

/* The linker's. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

OVERRIDE(int, mlockall, (int flags))
{
	int result = NEXT_OF(mlockall)(flags);

	if (result < 0 || !profiler_is_on() || profiler.has_own_filter || !process_is_ours())
		return result;
	store_relaxed(sys_maps_are_locked, (flags & MCL_FUTURE) != 0);
	if (flags & MCL_CURRENT) {
		signal_mask before = signals_block_all();

		sys(munlock, __ehdr_start, (uintptr_t)_end - (uintptr_t)__ehdr_start);
		threads_unlock_memory();
		signals_restore(before);
	}
	return 0;
}
