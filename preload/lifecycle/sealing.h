/* Has the selfprof command add function names to the run, where it is installed with the library. */
#ifndef SELFPROF_LIFECYCLE_SEALING_H
#define SELFPROF_LIFECYCLE_SEALING_H

/* The command may go on after the process has ended. Signals must be blocked. */
void sealing_run(void);

#endif
