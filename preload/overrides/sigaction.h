/* For the other ways in which a host can set a signal's action. */
#ifndef SELFPROF_OVERRIDES_SIGACTION_H
#define SELFPROF_OVERRIDES_SIGACTION_H

#include <signal.h>

int sigaction_as_host(int signal, const struct sigaction *action, struct sigaction *old);

#endif
