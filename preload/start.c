/* The constructor, and the start of a profile in a new image or a forked child. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/process.h"
#include "base/text.h"
#include "host/sandbox.h"
#include "host/signals.h"
#include "host/threads.h"
#include "plan.h"
#include "profiler.h"
#include "run.h"
#include "sample/preamble.h"
#include "sample/usage.h"
#include "service/counters.h"
#include "service/service.h"
#include "unwind/libunwind.h"
#include "unwind/loaded.h"

#define MOST_COMPLAINTS 8

struct config config;
enum profiler_state profiler_state;

extern void *__libc_stack_end;
static int argument_count;
static char **arguments;

struct held_complaints {
	int count;
	char text[MOST_COMPLAINTS][256];
};

/* Whether to show them is itself a setting. */
static void hold_complaint(const char *message, void *context)
{
	struct held_complaints *held = context;

	if (held->count < MOST_COMPLAINTS)
		text_format(held->text[held->count++], sizeof held->text[0], "%s", message);
}

static enum log_level complaint_level(void)
{
	return run.joined || run.flags & RUN_RECORDED ? LOG_INFO : LOG_WARN;
}

static void read_settings(void)
{
	struct held_complaints held;

	held.count = 0;
	settings_read(&config.settings, environ, &(struct complaints){hold_complaint, &held});
	log_start(config.settings.log);
	for (int i = 0; i < held.count; i++)
		log_line(complaint_level(), "%s", held.text[i]);
}

static int cannot_write(int error)
{
	log_line(run.flags & RUN_NO_FOLDER ? LOG_INFO : LOG_WARN,
	         "cannot write a profile in %s: %s; set SELFPROF_OUTPUT to a folder that can take one",
	         dump.folder, text_error(error));
	run_set_flag(RUN_NO_FOLDER);
	return error;
}

static int open_dump(uint32_t flags, enum selfprof_dump_control control)
{
	const struct settings *settings = &config.settings;
	struct selfprof_dump_header model = {
		.run_id = run.id,
		.run_start_ns = run.start_ns,
		.image_start_ns = clock_now(),
		.cpu_before_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID),
		.pid = process.pid,
		.ppid = sys(getppid),
		.flags = flags | (process.pid == run.first_pid ? SELFPROF_DUMP_FIRST : 0),
		.control = control,
		.from_ns = settings->delay ? run.start_ns + settings->delay : 0,
		.until_ns =
			settings->duration ? run.start_ns + settings->delay + settings->duration : UINT64_MAX,
	};
	int error = run.joined || flags ? dump_open(preamble.program, &model) : -ENOENT;

	if (error == -ENOENT && (error = run_make_folder(dump.folder)) == 0)
		error = dump_open(preamble.program, &model);
	if (error < 0)
		return cannot_write(error);
	/* The making of the dump is the profiler's time, not the host's. */
	usage_start(model.image_start_ns, clock_read(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}

/* Signals must be blocked. The service thread is started before this, so that the counters do not count it.
 */
static void complete_start(enum log_level level)
{
	/* Or the page faults of the first samples would be counted, or sampled, as the host's. */
	if (config.settings.counters[0] || config.rings)
		stacks_warm_up();
	counters_open(level);
	threads_announce_first();
	service_release();
}

static void on_exit_hook(int status, void *unused)
{
	(void)unused;
	profiler_finish(status);
}

static int start(bool preloaded)
{
	/* A setuid program's environment is its caller's, who must not get to write its files or read its
	 * stacks. */
	if (getauxval(AT_SECURE))
		return -EPERM;
	process_init();
	run_find();
	if (run.flags & RUN_SANDBOXED)
		return -EPERM;
	read_settings();
	if (!arguments) { /* our constructor has yet to be given them */
		argument_count = (int)*(long *)__libc_stack_end;
		arguments = (char **)__libc_stack_end + 1;
	}
	plan_describe_process(argument_count, arguments);
	int error = run_choose_folder(config.settings.output);
	if (preloaded && !config.settings.follow && process.pid != run.first_pid)
		return -ECHILD;
	if (preloaded)
		run_publish();
	if (error < 0)
		return cannot_write(error);

	enum log_level level = run.joined ? LOG_INFO : LOG_WARN;
	enum selfprof_dump_control control =
		config.settings.paused ? SELFPROF_CONTROL_STOPPED : SELFPROF_CONTROL_TIMED;
	sandbox_start();
	plan_events(level);
	loaded_init(config_lacks(FACILITY_FIND_OBJECT));
	signal_mask before = signals_block_all();
	error = open_dump(0, run.joined ? run_control(control) : control);
	signals_restore(before);
	if (error < 0)
		return error;
	/* First, so that the host's allocator has registered its fork handlers before ours, and is unlocked
	 * by the time ours starts a thread in a child. */
	service_start();
	pthread_atfork(descriptors_sweep_begin, descriptors_sweep_end, profiler_after_fork);
	/* Registered before libc's own, so it runs after every destructor. */
	on_exit(on_exit_hook, NULL);
	before = signals_block_all();
	signals_start();
	threads_start(&before);
	plan_review(level);
	complete_start(level);
	signals_restore(before);
	log_line(LOG_INFO, "recording %s (%d) in %s", preamble.program, process.pid, dump.path);
	return 0;
}

static int start_once(enum profiler_state from, bool preloaded)
{
	int saved_errno = errno;

	if (!__atomic_compare_exchange_n(&profiler_state, &from, PROFILER_STARTING, false, __ATOMIC_ACQUIRE,
	                                 __ATOMIC_ACQUIRE))
		return from == PROFILER_ON ? 0 : -EBUSY;
	int error = start(preloaded);
	store_release(profiler_state, error < 0 ? PROFILER_OFF : PROFILER_ON);
	errno = saved_errno;
	return error;
}

void profiler_start_if_preloaded(void)
{
	/* Before libc's constructor there is no environment to go by. */
	if (load_relaxed(profiler_state) != PROFILER_UNDECIDED || !environ)
		return;
	if (run_is_preloaded())
		start_once(PROFILER_UNDECIDED, true);
	else
		store_release(profiler_state, PROFILER_OFF);
}

int profiler_start(void)
{
	profiler_start_if_preloaded();
	if (signals.active) /* it has run here before, in this process or the one it was forked from */
		return profiler_is_on() ? 0 : -ESHUTDOWN;
	int error = start_once(PROFILER_OFF, false);
	if (error == 0)
		threads_adopt_others();
	return error;
}

__attribute__((constructor)) static void construct(int argc, char **argv)
{
	argument_count = argc;
	arguments = argv;
	profiler_start_if_preloaded();
}

struct restart {
	bool with_service;
	signal_mask mask;
};

static void restart_with_room(void *argument)
{
	struct restart *restart = argument;
	bool follow = profiler_is_on() && config.settings.follow;
	enum selfprof_dump_control control = follow ? dump.header->control : SELFPROF_CONTROL_TIMED;

	store_release(profiler_state, PROFILER_OFF);
	process.pid = sys_getpid();
	descriptors_after_fork();
	descriptors_sweep_end();
	loaded_after_fork();
	modules_after_fork();
	libunwind_after_fork();
	service_after_fork();
	counters_after_fork();
	dump_abandon();
	follow = follow && open_dump(SELFPROF_DUMP_FORKED, control) == 0;
	threads_restart(follow, &restart->mask);
	if (!follow)
		return;
	if (restart->with_service)
		service_start();
	complete_start(LOG_INFO);
	store_release(profiler_state, PROFILER_ON);
}

static void restart(bool with_service)
{
	int saved_errno = errno;

	if (load_relaxed(config.halted))
		return;
	struct restart restart = {with_service, signals_block_all()};
	thread_call_with_room(restart_with_room, &restart);
	signals_restore(restart.mask);
	errno = saved_errno;
}

void profiler_after_fork(void)
{
	restart(true);
}

void profiler_after_bare_fork(void)
{
	restart(false);
}
