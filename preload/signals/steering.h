/* Keeps a signal to the process going to its first thread.
 *
 * The kernel gives such a signal to the first thread unless that blocks it, and programs count on this: an
 * alarm ends a read there, or its handler jumps back to main. Samples upset it in two ways. Our handler
 * blocks every signal while it runs, and a thread that returns from it takes whatever is pending for the
 * process. So once there is a second thread, the handlers of such signals are wrapped, and the wrapper sends
 * on what was the first thread's. */
#ifndef SELFPROF_SIGNALS_STEERING_H
#define SELFPROF_SIGNALS_STEERING_H

#include "signals/sharing.h"

/* Returns whether the signal has gone to the first thread, and then leaves all signals blocked. */
bool steering_send_on(int signal, const siginfo_t *info);

/* Keeps a spare that the host believes blocked here, or gives it to a thread that waits for it. */
void steering_defer_spare(const siginfo_t *info);

/* Returns whether the signal was sent on, and makes its description what it was before. */
bool steering_receive(siginfo_t *info);

#endif
