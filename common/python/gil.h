/* Recognises a wait for the GIL, and reads who holds it. Safe in a signal handler, and never faults. */
#ifndef SELFPROF_PYTHON_GIL_H
#define SELFPROF_PYTHON_GIL_H

#include "common/python/layout.h"

/* The GIL's fields before its condition variables and mutexes. They are the same in every version. */
struct gil_words {
	uint64_t interval_us;
	uintptr_t last_holder; /* a thread state */
	uint32_t locked, padding;
	uint64_t switches;
};

/* The address of the GIL that a futex is part of, or 0. For one thread only. */
uintptr_t gil_around(const struct python *python, uintptr_t futex);

/* The holder's pthread_t, or 0. */
uintptr_t gil_holder(const struct python *python, uintptr_t gil);

#endif
