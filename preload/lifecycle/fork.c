/* Lets go of all that was the parent's, and begins the child's own profile if children are followed. */
#include "lifecycle/fork.h"

#include <errno.h>
#include <pthread.h>

#include "capture/interpreter.h"
#include "common/base/descriptors.h"
#include "common/dump/module_record.h"
#include "common/unwind/libunwind.h"
#include "common/unwind/loaded.h"
#include "lifecycle/image.h"
#include "lifecycle/threads.h"
#include "sources/registry.h"
#include "sources/service.h"

struct restart {
	bool with_service;
	signal_mask mask;
};

static __thread bool restarts_last;

static void restart_with_room(void *argument)
{
	struct restart *restart = argument;
	bool follow = profiler_is_on() && settings.follow;
	enum selfprof_dump_control control = follow ? dump.header->control : SELFPROF_CONTROL_TIMED;
	struct image_origin origin = {0};

	if (follow) {
		origin = image_origin_now(true);
		origin.flags = SELFPROF_DUMP_FORKED | (dump.header->flags & SELFPROF_DUMP_EXITS_UNSEEN);
	}
	store_release(profiler.state, PROFILER_OFF);
	process.pid = sys_getpid();
	descriptors_after_fork();
	descriptors_sweep_end();
	loaded_after_fork();
	modules_after_fork();
	module_record_after_fork();
	interpreter_after_fork();
	libunwind_after_fork();
	service_after_fork();
	sources_after_fork();
	dump_abandon();
	follow = follow && image_open_dump(&origin, control) == 0;
	threads_restart(follow, &restart->mask);
	if (!follow)
		return;
	if (restart->with_service)
		service_start();
	image_begin(&origin, LOG_INFO);
	store_release(profiler.state, PROFILER_ON);
}

static void restart(bool with_service)
{
	int saved_errno = errno;

	if (load_relaxed(profiler.halted))
		return;
	struct restart restart = {with_service, signals_block_all()};
	thread_call_with_room(restart_with_room, &restart);
	signals_restore(restart.mask);
	errno = saved_errno;
}

static void restart_first(void)
{
	if (!restarts_last)
		restart(true);
}

void profiler_watch_for_forks(void)
{
	pthread_atfork(descriptors_sweep_begin, descriptors_sweep_end, restart_first);
}

/* Each fork says so itself, since one that was under way has the first handlers alone. */
static void expect_restart_last(void)
{
	restarts_last = true;
}

static void restart_last(void)
{
	restart(true);
}

void profiler_follow_forks_last(void)
{
	pthread_atfork(expect_restart_last, NULL, restart_last);
}

void profiler_after_bare_fork(void)
{
	restart(false);
}
