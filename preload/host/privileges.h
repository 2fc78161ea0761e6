/* Changes of user, root and namespace. */
#ifndef SELFPROF_HOST_PRIVILEGES_H
#define SELFPROF_HOST_PRIVILEGES_H

/* Makes a system call with our own thread out of the way. Fails as libc does, with -1 and errno. */
long privileges_call_alone(long number, long first, long second);

#endif
