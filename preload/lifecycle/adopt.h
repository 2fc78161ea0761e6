/* Threads that were running before the program asked for a profile. */
#ifndef SELFPROF_LIFECYCLE_ADOPT_H
#define SELFPROF_LIFECYCLE_ADOPT_H

/* Gives each a record, which it takes up by threads_claim. */
void adopt_other_threads(void);

#endif
