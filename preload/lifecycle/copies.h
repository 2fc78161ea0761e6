/* Other copies of this library in the process, such as a build beside an installed one. Only one records:
 * the first in load order, since the host's calls reach that one; but libselfprof-heap.so before any other.
 */
#ifndef SELFPROF_LIFECYCLE_COPIES_H
#define SELFPROF_LIFECYCLE_COPIES_H

#include <stdbool.h>

/* Whether this copy must leave the recording to another. If not, and it is `preloaded`, it has the later ones
 * stand down. For the loader's thread, while constructors run. */
bool copies_give_way(bool preloaded);

/* That other copy's function of this name, or NULL if this one is in charge. */
void *copies_function(const char *name);

/* Opens a function of the API, which a host can reach in any copy through dlsym. */
#define PASS_TO_COPY_IN_CHARGE(name, ...)                           \
	do {                                                        \
		__typeof__(&(name)) other = copies_function(#name); \
		if (other)                                          \
			return other(__VA_ARGS__);                  \
	} while (0)

#endif
