/* How the library stands in for a libc function. */
#ifndef SELFPROF_OVERRIDES_OVERRIDE_H
#define SELFPROF_OVERRIDES_OVERRIDE_H

#include "signals/next.h"

/* Defines override_NAME under the symbol NAME, which spares it the attributes and renamings of libc's
 * headers. */
#define OVERRIDE(type, name, parameters)                                                       \
	__attribute__((visibility("default"))) type override_##name parameters __asm__(#name); \
	type override_##name parameters

/* As NEXT, but typed as our override is. */
#define NEXT_OF(name) NEXT_AS(name, __typeof__(&override_##name))

#endif
