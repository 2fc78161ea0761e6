/* Debuggers and emulators that the process may be running under. */
#ifndef SELFPROF_PRELOAD_LIFECYCLE_ONLOOKERS_H
#define SELFPROF_PRELOAD_LIFECYCLE_ONLOOKERS_H

#include <stdbool.h>

bool onlookers_include_valgrind(void);
bool onlookers_include_tracer(void);
bool onlookers_include_gdb(void);

#endif
