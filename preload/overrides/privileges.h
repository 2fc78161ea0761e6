/* Changes of user, root and namespace. */
#ifndef SELFPROF_OVERRIDES_PRIVILEGES_H
#define SELFPROF_OVERRIDES_PRIVILEGES_H

/* Makes a system call with our own thread out of the way. Some fail in a threaded process. Others change the
 * caller's credentials alone, and libc aborts when a later setuid works on one thread and not another.
 * Fails as libc does, with -1 and errno. */
long privileges_call_alone(long number, const long arguments[5]);

#endif
