/* How the library calls a libc function that it stands in for. */
#ifndef SELFPROF_SIGNALS_NEXT_H
#define SELFPROF_SIGNALS_NEXT_H

#include <errno.h>

#include "common/base/dynamic.h"
#include "common/base/util.h"

/* Looked up on first use, wherever that is: most processes call few of them. One that is missing is looked
 * for each time, since a later dlopen may bring it. */
#define NEXT_AS(name, type)                                                                  \
	({                                                                                   \
		static void *libc_next_##name;                                               \
		void *next_address = load_relaxed(libc_next_##name);                         \
		if (unlikely(!next_address))                                                 \
			store_relaxed(libc_next_##name, next_address = dynamic_next(#name)); \
		(type) next_address;                                                         \
	})

/* The function that the host would have reached without us, typed as libc declares it. */
#define NEXT(name) NEXT_AS(name, __typeof__(&(name)))

/* From a negative errno to libc's way of failing. */
static inline long with_errno(long result)
{
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

#endif
