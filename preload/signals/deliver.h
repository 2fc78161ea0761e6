/* Runs the host's signal handlers on the stack that the kernel would have run them on. */
#ifndef SELFPROF_SIGNALS_DELIVER_H
#define SELFPROF_SIGNALS_DELIVER_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* The real handler of a signal whose host handler has SA_ONSTACK. */
void deliver_wrapped(int signal, siginfo_t *info, void *context);

/* Does what the host chose for a signal that we own. Called in our handler, with all signals blocked. */
void deliver_owned(int signal, siginfo_t *info, ucontext_t *context, void *trampoline);

/* sigaltstack, as the host sees it. Returns 0 or a negative errno. */
int deliver_change_stack(const stack_t *stack, stack_t *old);

bool deliver_is_on_host_stack(void);

/* For a breakpoint that no handler of the host's may take: ends the process there once ours has returned. */
bool deliver_fatal_breakpoint(const siginfo_t *info, ucontext_t *context);

#endif
