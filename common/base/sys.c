/* The parts of sys.h that have state. */
#include "common/base/sys.h"

bool sys_maps_are_locked;

/* The host's mappings grow down from near this library's, and seldom this far. */
void *sys_address_apart(size_t size)
{
	const uintptr_t largest_page = 64 << 10, span = 1 << 30;
	static uintptr_t used;
	uintptr_t near = (uintptr_t)&used, start = (near - near / 2048) & -span;

	size = round_up(size, largest_page);
	return (void *)(start - span + (add_atomic(used, size) - size) % span);
}
