/* Runs a command so that whoever started `selfprof record` can treat the two as one. */
#ifndef SELFPROF_TOOL_CHILD_H
#define SELFPROF_TOOL_CHILD_H

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

struct child {
	pid_t pid;
	sigset_t inherited_mask;

	/* Once it has ended. */
	int wait_status;
	uint64_t reaped_ns;
	struct rusage usage;
};

/* Forks, and calls `become` in the child with the signal mask and actions that this process inherited.
 * That returns only if its exec fails. Returns 0, or the errno of fork or of that exec. */
int child_start(struct child *child, void (*become)(void *context), void *context);

/* Forwards signals until the child ends, and returns its wait status. */
int child_wait(struct child *child);

/* Dies of the signal that the child died of, or returns the status to exit with. */
int child_pass_on(int wait_status);

#endif
