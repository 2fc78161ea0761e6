/* The end of an image, by exit or exec. No heap and no stdio: hosts exit from signal handlers. */
#include <sys/resource.h>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "host/threads.h"
#include "profiler.h"
#include "run.h"
#include "sample/usage.h"
#include "seal.h"
#include "service/counters.h"

/* A run with less CPU time than this has too few samples to be worth the start of another program. */
#define WORTH_SEALING (20 * MILLISECOND)

static void bring_up_to_date(void)
{
	struct writer spare = {0};

	counters_read(this_thread ? &this_thread->writer : &spare, clock_now());
	writer_release(&spare);
	usage_update(clock_now());
}

static void end_by_exec(void *unused)
{
	(void)unused;
	threads_suspend();
	bring_up_to_date();
	store_release(dump.header->state, SELFPROF_DUMP_EXECED);
}

void profiler_before_exec(void)
{
	thread_call_with_room(end_by_exec, NULL);
}

void profiler_after_failed_exec(void)
{
	store_release(dump.header->state, SELFPROF_DUMP_OPEN);
	threads_resume();
}

static bool is_worth_sealing(void)
{
	struct rusage children = {0};

	sys(getrusage, RUSAGE_CHILDREN, &children);
	uint64_t children_ns = (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * SECOND +
	                       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * MICROSECOND;
	bool waited = config.wall_index >= 0 && clock_now() - run.start_ns >= WORTH_SEALING;
	return config.settings.formats || waited ||
	       clock_read(CLOCK_PROCESS_CPUTIME_ID) + children_ns >= WORTH_SEALING;
}

static void tell_the_user(void)
{
	char directory[PATH_MAX];
	const char *folder = dump.folder, *quote = "";
	const char *below =
		sys(getcwd, directory, sizeof directory) > 2 ? text_after(folder, directory) : NULL;

	/* The shell that reads this is where the program started, which is where it ended unless it moved. */
	if (below && below[0] == '/' && run_variable("PWD") && strcmp(run_variable("PWD"), directory) == 0)
		folder = below + 1;
	for (const char *c = folder; *c; c++)
		quote = *c == ' ' || *c == '(' || *c == '$' || *c == '&' ? "'" : quote;
	log_to_terminal("the profile is in %s; read it with: selfprof report %s%s%s", folder, quote, folder,
	                quote);
}

static void mark_exited(int status)
{
	dump.header->exit_status = status & 0xff;
	store_release(dump.header->state, SELFPROF_DUMP_EXITED);
}

static void end_by_exit(void *status)
{
	threads_end_last();
	bring_up_to_date();
	dump_close();
	mark_exited(*(int *)status);
	if (process.pid != run.first_pid || run.flags & RUN_RECORDED)
		return;
	if (is_worth_sealing())
		seal_run();
	tell_the_user();
}

void profiler_finish(int exit_status)
{
	static pid_t finisher;

	if (load_acquire(profiler_state) != PROFILER_ON)
		return;
	if (load_relaxed(config.halted)) {
		mark_exited(exit_status);
		return;
	}
	if (!process_is_ours() || swap_atomic(finisher, process.pid) == process.pid)
		return;

	signal_mask before = signals_block_all();
	thread_call_with_room(end_by_exit, &exit_status);
	signals_restore(before);
}
