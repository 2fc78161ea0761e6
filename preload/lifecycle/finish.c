/* The end of an image, by exit or exec. No heap and no stdio: hosts exit from signal handlers. */
#include "lifecycle/finish.h"

#include <stdlib.h>

#include "capture/profiler.h"
#include "capture/title.h"
#include "capture/unreached.h"
#include "capture/usage.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/module_files.h"
#include "lifecycle/run.h"
#include "lifecycle/sealing.h"
#include "lifecycle/threads.h"
#include "sources/registry.h"

/* A run with less CPU time than this has too few samples to be worth the start of another program. */
#define WORTH_SEALING (20 * MILLISECOND)

static void bring_up_to_date(void)
{
	struct writer spare = {0};

	unreached_write(this_thread ? &this_thread->writer : &spare);
	writer_release(&spare);
	sources_flush(true);
	module_files_check_again();
	usage_update(clock_now());
}

/* That takes system calls which the host's filter was not tried on. */
static void put_back_if_deleted(void)
{
	if (!profiler.has_own_filter)
		dump_put_back();
}

static void end_by_exec(void *unused)
{
	(void)unused;
	threads_suspend();
	bring_up_to_date();
	store_release(dump.header->state, SELFPROF_DUMP_EXECED);
	put_back_if_deleted();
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
	bool waited = events.has_waits && clock_now() - run.start_ns >= WORTH_SEALING;
	return settings.formats || waited ||
	       clock_read(CLOCK_PROCESS_CPUTIME_ID) + usage_of_children() >= WORTH_SEALING;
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
	if (this_thread && usage_is_recording(clock_now()))
		title_record(&this_thread->writer, clock_now());
	threads_end_last();
	bring_up_to_date();
	dump_close();
	mark_exited(*(int *)status);
	put_back_if_deleted();
	if (process.pid != run.first_pid || run.flags & RUN_RECORDED)
		return;
	if (is_worth_sealing())
		sealing_run();
	tell_the_user();
}

void profiler_finish(int exit_status)
{
	static pid_t finisher;

	if (load_acquire(profiler.state) != PROFILER_ON)
		return;
	if (load_relaxed(profiler.halted)) {
		mark_exited(exit_status);
		return;
	}
	if (!process_is_ours() || swap_atomic(finisher, process.pid) == process.pid)
		return;

	signal_mask before = signals_block_all();
	thread_call_with_room(end_by_exit, &exit_status);
	signals_restore(before);
}

/* glibc passes the status to each handler, though the standard's way of registering one does not say so. */
extern int __cxa_at_quick_exit(void (*handler)(void *, int), void *library);

static void after_exit(int status, void *unused)
{
	(void)unused;
	profiler_finish(status);
}

static void after_quick_exit(void *unused, int status)
{
	after_exit(status, unused);
}

/* At the start this is before libc registers its own, so ours runs after every destructor. */
void profiler_watch_for_exit(void)
{
	on_exit(after_exit, NULL);
	__cxa_at_quick_exit(after_quick_exit, NULL);
}
