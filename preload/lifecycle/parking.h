/* Keeps the host's other threads still while its exit is held up for the sealer. */
#ifndef SELFPROF_LIFECYCLE_PARKING_H
#define SELFPROF_LIFECYCLE_PARKING_H

#include <stdbool.h>

/* True also where that cannot be told. */
bool parking_is_needed(void);

/* Only once, and with signals blocked. */
void parking_begin(void);

/* The threads stay parked a little longer, by when the process has normally ended. */
void parking_end(void);

#endif
