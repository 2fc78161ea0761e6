/* The ways to fork and to end that run none of libc's handlers. */
#include <sched.h>
#include <unistd.h>

#include "capture/profiler.h"
#include "common/base/descriptors.h"
#include "common/base/sys.h"
#include "lifecycle/finish.h"
#include "lifecycle/fork.h"
#include "overrides/override.h"
#include "signals/sharing.h"

/* fork itself is followed through pthread_atfork. */
OVERRIDE(pid_t, _Fork, (void))
{
	bool active = load_acquire(signals.active);

	if (!NEXT_OF(_Fork))
		return (pid_t)with_errno(-ENOSYS);
	descriptors_sweep_begin();
	pid_t child = NEXT_OF(_Fork)();
	if (child == 0 && active)
		profiler_after_bare_fork();
	else
		descriptors_sweep_end();
	return child;
}

struct cloned {
	int (*run)(void *);
	void *argument;
};

static int run_cloned(void *copy)
{
	const struct cloned *cloned = copy;

	profiler_after_bare_fork();
	int status = cloned->run(cloned->argument);
	profiler_finish(status);
	return status;
}

/* Both CPUs pass variadic arguments as they would declared ones. */
OVERRIDE(int, clone, (int (*run)(void *), void *stack, int flags, void *argument, long a, long b, long c))
{
	struct cloned cloned = {run, argument};

	if (!run || !load_acquire(signals.active) || !clone_is_fork(flags))
		return NEXT(clone)(run, stack, flags, argument, a, b, c);
	descriptors_sweep_begin();
	int child = NEXT(clone)(run_cloned, stack, flags, &cloned, a, b, c);
	descriptors_sweep_end();
	return child;
}

#define OVERRIDE_EXIT(name)                \
	OVERRIDE(void, name, (int status)) \
	{                                  \
		profiler_finish(status);   \
		NEXT_OF(name)(status);     \
	}

OVERRIDE_EXIT(_exit)
OVERRIDE_EXIT(_Exit)

/* libc's own ends the parent by an _exit that no override sees, which would look like a crash. */
OVERRIDE(int, daemon, (int keep_directory, int keep_descriptors))
{
	if (!profiler_is_on())
		return NEXT_OF(daemon)(keep_directory, keep_descriptors);

	pid_t child = NEXT(fork)();
	if (child > 0)
		override__exit(0);
	if (child < 0 || with_errno(sys(setsid)) < 0)
		return -1;
	if (!keep_directory)
		sys(chdir, "/");
	if (keep_descriptors)
		return 0;

	int null = (int)with_errno(sys(openat, AT_FDCWD, "/dev/null", O_RDWR));
	for (int fd = 0; null >= 0 && fd <= STDERR_FILENO; fd++)
		sys(dup3, null, fd, 0);
	if (null > STDERR_FILENO)
		sys(close, null);
	return null < 0 ? -1 : 0;
}
