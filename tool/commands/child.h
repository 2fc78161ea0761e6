/* Runs a command so that whoever started `selfprof record` can treat the two as one. */
#ifndef SELFPROF_TOOL_CHILD_H
#define SELFPROF_TOOL_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

struct child {
	pid_t pid;
	sigset_t inherited_mask;

	/* For a child that is recorded from outside; otherwise NULL. The first is called before it may exec,
	 * and ends it if it fails. The second is called over and over until it fails, and returns within a
	 * moment. The third comes once after that, or after the child's end but before it is reaped. */
	bool (*before_exec)(pid_t pid, void *context);
	bool (*tend)(void *context);
	void (*after_tending)(void *context);
	void *context;

	/* Once it has ended. */
	int wait_status;
	uint64_t reaped_ns;
	struct rusage usage;
};

/* Forks, and calls `become` in the child with the signal mask and actions that this process inherited.
 * That returns only if its exec fails. Returns 0, or the errno of fork or of that exec, or ECANCELED. */
int child_start(struct child *child, void (*become)(void *context), void *context);

/* Forwards signals until the child ends, and returns its wait status. */
int child_wait(struct child *child);

/* Dies of the signal that the child died of, or returns the status to exit with. */
int child_pass_on(int wait_status);

#endif
