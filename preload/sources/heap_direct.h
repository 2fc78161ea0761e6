/* The short way into the dump, for when every allocation is recorded and the dump never rotates. Then no
 * table is needed, since every free is recorded too. Whatever it refuses goes the usual way. */
#ifndef SELFPROF_SOURCES_HEAP_DIRECT_H
#define SELFPROF_SOURCES_HEAP_DIRECT_H

#include "capture/capture.h"

/* Signals must be blocked in these four. */
void heap_direct_configure(void);
void heap_direct_begin(void);
/* Gives the calling thread room for its next records. */
void heap_direct_refill(struct thread *thread);
void heap_direct_thread_end(struct thread *thread);

/* And need not be in these. The first sets the sample's time, and so does the second where that is 0. */
bool heap_direct_allocation(struct sample *sample, const struct registers *registers);
bool heap_direct_release(struct sample *sample);

/* Takes this library's frames off a walk that began in it. */
void heap_drop_own_frames(struct walk *walk);

#endif
