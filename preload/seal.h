/* Has the selfprof command add function names to the run, where it is installed with the library. */
#ifndef SELFPROF_SEAL_H
#define SELFPROF_SEAL_H

/* Waits for it. Signals must be blocked. */
void seal_run(void);

#endif
