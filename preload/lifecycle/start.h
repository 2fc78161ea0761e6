/* The start of the profiler in a new program. */
#ifndef SELFPROF_LIFECYCLE_START_H
#define SELFPROF_LIFECYCLE_START_H

/* Starts if the library is preloaded and has not yet. Another constructor may need this before ours has run.
 */
void profiler_start_if_preloaded(void);

/* Starts on the program's request. Returns 0 or a negative errno. */
int profiler_start(void);

#endif
