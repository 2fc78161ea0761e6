/* Finds libselfprof.so or libselfprof-heap.so, and names it in an environment. */
#ifndef SELFPROF_TOOL_FIND_LIBRARY_H
#define SELFPROF_TOOL_FIND_LIBRARY_H

#include <glib.h>
#include <stdbool.h>

struct library {
	char *path;
	char *link; /* a temporary name for it, where LD_PRELOAD cannot hold the real one; or NULL */
};

/* Looks beside the command, then where `make install` puts it. */
bool library_find(struct library *library, bool for_heap, GError **error);

/* Puts it first in LD_PRELOAD, in place of any other copy. Takes and returns the list, as g_environ_setenv.
 */
char **library_preload(const struct library *library, char **environment);

/* Adds a library that lies beside it to the end of LD_PRELOAD. False if it is not there. */
bool library_preload_beside(const struct library *library, const char *name, char ***environment);

/* `in_use` leaves the temporary name for processes that may yet exec. */
void library_release(struct library *library, bool in_use);

#endif
