/* The making and naming of threads. */
#include "lifecycle/start.h"
#include "lifecycle/threads.h"
#include "overrides/override.h"
#include "signals/migration.h"

/* These end in a tail call, and so leave no frame. */
static void *run_new(void *thread)
{
	struct thread_task task = threads_enter(thread);

	return task.run(task.argument);
}

static int run_new_c11(void *thread)
{
	struct thread_task task = threads_enter(thread);

	return ((int (*)(void *))(void *)task.run)(task.argument);
}

typedef int create_function(pthread_t *handle, const pthread_attr_t *attributes, void *run, void *argument);

static int create(create_function *next, void *wrapper, pthread_t *handle, const pthread_attr_t *attributes,
                  void *run, void *argument)
{
	profiler_start_if_preloaded();

	struct thread *thread = threads_prepare(run, argument, attributes);
	bool blocked = thread && signals_before_birth();
	bool made = thread && next(handle, attributes, wrapper, thread) == 0;
	signals_after_birth(blocked);
	if (made)
		return 0;
	if (thread) /* it may have been our memory that was too much */
		threads_discard(thread);
	return next(handle, attributes, run, argument);
}

OVERRIDE(int, pthread_create,
         (pthread_t * handle, const pthread_attr_t *attributes, void *run, void *argument))
{
	return create(NEXT_OF(pthread_create), run_new, handle, attributes, run, argument);
}

static int create_c11(pthread_t *handle, const pthread_attr_t *attributes, void *run, void *argument)
{
	(void)attributes;
	return NEXT_AS(thrd_create, int (*)(pthread_t *, void *, void *))(handle, run, argument);
}

OVERRIDE(int, thrd_create, (pthread_t * handle, void *run, void *argument))
{
	return create(create_c11, run_new_c11, handle, NULL, run, argument);
}

OVERRIDE(int, pthread_setname_np, (pthread_t handle, const char *name))
{
	int error = NEXT_OF(pthread_setname_np)(handle, name);

	if (error == 0)
		threads_renamed(handle, name);
	return error;
}
