/* The libc that our private libunwind sees: no descriptors, no signal masks, no locks, no heap. */
#ifndef SELFPROF_UNWIND_LIBUNWIND_IMPORTS_H
#define SELFPROF_UNWIND_LIBUNWIND_IMPORTS_H

#include <stdbool.h>

/* A buffer for __builtin_setjmp. Any import that a remote unwind should not need jumps to it. */
extern void *libunwind_escape[5];

void *libunwind_import(const char *name, bool weak);

/* Takes back what a discarded copy had allocated. */
void libunwind_imports_reset(void);

#endif
