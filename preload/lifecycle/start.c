/* The constructor, and the start of a profile in a new program. */
#include "lifecycle/start.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "capture/preamble.h"
#include "capture/profiler.h"
#include "capture/title.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/settings/output.h"
#include "common/unwind/loaded.h"
#include "lifecycle/adopt.h"
#include "lifecycle/copies.h"
#include "lifecycle/finish.h"
#include "lifecycle/fork.h"
#include "lifecycle/image.h"
#include "lifecycle/onlookers.h"
#include "lifecycle/run.h"
#include "lifecycle/runtime.h"
#include "lifecycle/sandbox.h"
#include "lifecycle/threads.h"
#include "signals/handler.h"
#include "sources/plan.h"
#include "sources/registry.h"
#include "sources/service.h"
#include "sources/sigtrap.h"

#define MOST_COMPLAINTS 8

extern void *__libc_stack_end;
static int argument_count;
static char **arguments;
static uint64_t planned_depth;

struct complaint_list {
	int count;
	char text[MOST_COMPLAINTS][256];
};

/* Whether to show them is itself a setting. */
static void list_complaint(const char *message, void *context)
{
	struct complaint_list *list = context;

	if (list->count < MOST_COMPLAINTS)
		text_format(list->text[list->count++], sizeof list->text[0], "%s", message);
}

static enum log_level complaint_level(void)
{
	return run.joined || run.flags & RUN_RECORDED ? LOG_INFO : LOG_WARN;
}

static void read_settings(void)
{
	struct complaint_list list;

	list.count = 0;
	settings_read(&settings, environ, &(struct complaints){list_complaint, &list});
	log_start(settings.log);
	for (int i = 0; i < list.count; i++)
		log_line(complaint_level(), "%s", list.text[i]);
}

static void describe_process(int argc, char **argv)
{
	output_program_name(preamble.program, sizeof preamble.program, process.started_as);
	for (int i = 0; i < argc && argv[i] && preamble.arguments_size < sizeof preamble.arguments; i++)
		preamble.arguments_size +=
			1 + text_format(preamble.arguments + preamble.arguments_size,
		                        sizeof preamble.arguments - preamble.arguments_size, "%s", argv[i]);
	title_watch(argc, argv, environ);
	sys(uname, &preamble.system);
	preamble.rank = output_find_rank(run_variable);
}

/* For a start ahead of our constructor, which is given them. A loader that was run as a command may have
 * taken its own off the front, and left the new count before the rest. */
static void find_arguments(void)
{
	char **end = (char **)__libc_stack_end + 1 + *(long *)__libc_stack_end;

	for (argument_count = 0; (uintptr_t)end[-1 - argument_count] != (uintptr_t)argument_count;)
		argument_count++;
	arguments = end - argument_count;
}

static int start(bool preloaded)
{
	/* A setuid program's environment is its caller's, who must not get to write its files or read its
	 * stacks. */
	if (getauxval(AT_SECURE))
		return -EPERM;
	process_init();
	if (!preloaded)
		process_check_clock();
	struct image_origin origin = image_origin_now(preloaded);
	origin.flags = runtime_exits_unseen() ? SELFPROF_DUMP_EXITS_UNSEEN : 0;
	run_find();
	if (run.flags & RUN_SANDBOXED)
		return -EPERM;
	read_settings();
	if (!arguments)
		find_arguments();
	describe_process(argument_count, arguments);
	int error = run_choose_folder(settings.output);
	if (preloaded && !settings.follow && process.pid != run.first_pid)
		return -ECHILD;
	if (preloaded)
		run_publish();
	if (error < 0)
		return image_cannot_write(error);

	enum log_level level = run.joined ? LOG_INFO : LOG_WARN;
	enum selfprof_dump_control control =
		settings.paused ? SELFPROF_CONTROL_STOPPED : SELFPROF_CONTROL_TIMED;
	sandbox_start();
	if ((profiler.under_valgrind = onlookers_include_valgrind()))
		service_forbid("the program runs under valgrind", false);
	if (settings.signal == SIGTRAP)
		sigtrap_review(onlookers_include_tracer(), level);
	/* After a start that failed, the events and the layout of threads' records stay as they were planned.
	 */
	if (planned_depth)
		settings.depth = planned_depth;
	else
		plan_events(level);
	planned_depth = settings.depth;
	if (run_variable(SETTINGS_PREFIX "HEAP_PERIOD") &&
	    events.all[events.count - 1].source != SELFPROF_SOURCE_HEAP)
		log_line(complaint_level(),
		         "SELFPROF_HEAP_PERIOD has no effect here; preload libselfprof-heap.so");
	loaded_init(settings_lack(FACILITY_FIND_OBJECT));
	signal_mask before = signals_block_all();
	error = image_open_dump(&origin, run.joined ? run_control(control) : control);
	if (error < 0) {
		signals_restore(before);
		return error;
	}
	service_start();
	profiler_watch_for_forks();
	profiler_watch_for_exit();
	signals_start(threads_claim, onlookers_include_gdb());
	threads_start(&before);
	sources_review(level);
	image_begin(&origin, level);
	signals_restore(before);
	log_line(LOG_INFO, "recording %s (%d) in %s", preamble.program, process.pid, dump.path);
	return 0;
}

static int start_once(enum profiler_state from, bool preloaded)
{
	int saved_errno = errno;

	if (!__atomic_compare_exchange_n(&profiler.state, &from, PROFILER_STARTING, false, __ATOMIC_ACQUIRE,
	                                 __ATOMIC_ACQUIRE))
		return from == PROFILER_ON ? 0 : -EBUSY;
	int error = start(preloaded);
	store_release(profiler.state, error < 0 ? PROFILER_OFF : PROFILER_ON);
	errno = saved_errno;
	return error;
}

void profiler_start_if_preloaded(void)
{
	/* Before libc's constructor there is no environment to go by. */
	if (load_relaxed(profiler.state) != PROFILER_UNDECIDED || !environ)
		return;
	bool preloaded = run_is_preloaded();
	if (!copies_give_way(preloaded) && preloaded)
		start_once(PROFILER_UNDECIDED, true);
	else
		store_release(profiler.state, PROFILER_OFF);
}

int profiler_start(void)
{
	profiler_start_if_preloaded();
	if (signals.active) /* it has run here before, in this process or the one it was forked from */
		return profiler_is_on() ? 0 : -ESHUTDOWN;
	int error = start_once(PROFILER_OFF, false);
	if (error == 0)
		adopt_other_threads();
	return error;
}

__attribute__((constructor)) static void construct(int argc, char **argv)
{
	argument_count = argc;
	arguments = argv;
	profiler_start_if_preloaded();
	if (profiler_is_on() && sources_need_service())
		profiler_follow_forks_last();
}

/* A preloaded library's constructor runs after those of the program's libraries. But the code that the linker
 * puts at the head of each library calls this hook of gprof's first, if anything defines it. That is after
 * libc and the sanitizers are ready, as an earlier start by DF_1_INITFIRST would not be. */
__attribute__((visibility("default"))) void before_each_library(void) __asm__("__gmon_start__");

void before_each_library(void)
{
	profiler_start_if_preloaded();
}
