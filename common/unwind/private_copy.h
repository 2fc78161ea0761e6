/* Maps a shared library for our use alone, from a signal handler if need be.
 *
 * The dynamic loader never hears of it: it gets no constructor calls and no thread-local storage, the
 * host cannot bind to it, and every function that it imports is one that we supply. */
#ifndef SELFPROF_UNWIND_PRIVATE_COPY_H
#define SELFPROF_UNWIND_PRIVATE_COPY_H

#include <stdbool.h>
#include <stddef.h>

#include "common/base/dynamic.h"

struct private_copy {
	void *base;
	size_t size;
	struct dynamic symbols;
};

/* Returns 0 or a negative errno. `import` gives the address for a symbol that the library lacks. */
int private_copy_open(struct private_copy *copy, const char *path,
                      void *(*import)(const char *name, bool weak));

void private_copy_close(struct private_copy *copy);

#endif
