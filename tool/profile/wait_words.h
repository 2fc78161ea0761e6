/* What a function's name says of a wait under it. A system call cannot tell a lock that is built on epoll
 * from an idle event loop, but the callers' names can. */
#ifndef SELFPROF_TOOL_WAIT_WORDS_H
#define SELFPROF_TOOL_WAIT_WORDS_H

#include "profile/profile.h"

/* Code for which there is only an address. */
bool function_is_nameless(const struct function *function);

/* Whether it is named for the act of waiting, and so says how a thread waits, and not why. */
bool function_only_waits(const struct function *function);

/* Whether the functions of that kind at the inner end of a stack include one that takes a lock. */
bool stack_takes_lock(const struct profile *profile, uint32_t stack);

/* For a futex: whether they take a lock or a semaphore, and not by way of a condition variable. */
bool stack_sleeps_for_lock(const struct profile *profile, uint32_t stack);

#endif
