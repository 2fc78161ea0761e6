/* How the library stands in for a libc function, and calls the one it stands in for. */
#ifndef SELFPROF_HOST_OVERRIDE_H
#define SELFPROF_HOST_OVERRIDE_H

#include <errno.h>

#include "base/dynamic.h"
#include "base/util.h"

/* Defines override_NAME under the symbol NAME, which spares it the attributes and renamings of libc's
 * headers. */
#define OVERRIDE(type, name, parameters)                                                       \
	__attribute__((visibility("default"))) type override_##name parameters __asm__(#name); \
	type override_##name parameters

/* Looked up on first use, wherever that is: most processes call few of them. One that is missing is looked
 * for each time, since a later dlopen may bring it. */
#define NEXT_NAMED(name, type)                                                         \
	({                                                                             \
		static void *next_cached;                                              \
		void *next_address = load_relaxed(next_cached);                        \
		if (unlikely(!next_address))                                           \
			store_relaxed(next_cached, next_address = dynamic_next(name)); \
		(type) next_address;                                                   \
	})

/* The function that the host would have reached without us, typed as libc or as our override declares it. */
#define NEXT(name) NEXT_NAMED(#name, __typeof__(&(name)))
#define NEXT_OF(name) NEXT_NAMED(#name, __typeof__(&override_##name))

/* From a negative errno to libc's way of failing. */
static inline long with_errno(long result)
{
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

#endif
