/* Reaches threads that were running before the program called selfprof_start. Each gets a record and a tick
 * timer from outside, and takes the record up in the handler, the next time it runs. */
#include "lifecycle/adopt.h"

#include <dirent.h>

#include "capture/capture.h"
#include "capture/preamble.h"
#include "common/base/descriptors.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "lifecycle/threads.h"
#include "signals/actions.h"
#include "signals/sharing.h"
#include "sources/registry.h"
#include "sources/service.h"

struct task_status {
	char name[THREAD_NAME_SIZE];
	signal_mask blocked;
};

static bool take_status(const char *line, void *context)
{
	struct task_status *status = context;
	const char *name = text_after(line, "Name:\t"), *blocked = text_after(line, "SigBlk:\t");

	if (name)
		text_format(status->name, sizeof status->name, "%s", name);
	if (blocked)
		status->blocked = text_take_number(&blocked, 16);
	return blocked != NULL;
}

static bool is_listed(pid_t tid)
{
	bool listed = false;

	lock_take(&threads_lock);
	for (unsigned slot = 0; slot < threads_slot_count() && !listed; slot++)
		listed = threads_at(slot) && threads_at(slot)->tid == tid;
	lock_release(&threads_lock);
	return listed;
}

static void adopt(pid_t tid, struct writer *writer)
{
	/* libc blocks even its own signals while a thread is being born, and at no other time for long. */
	const signal_mask being_born = signal_bit(33);
	struct task_status status = {.blocked = being_born};
	char path[64];

	text_format(path, sizeof path, "/proc/self/task/%d/status", tid);
	for (int tries = 0; tries < 500 && status.blocked & being_born && !is_listed(tid); tries++) {
		if (tries)
			pause_briefly();
		if (!descriptors_read_lines(path, take_status, &status))
			return;
	}
	if (is_listed(tid))
		return;

	if (preamble.counter_count)
		note(writer,
		     "The counters leave out threads that were running before selfprof_start(); start sooner.");

	/* The spare, because the primary may have gone back to the host by the time the timer fires. */
	int signal = status.blocked & signals.spare_bit ? 0 : signals.spare;
	struct thread *thread = signal ? thread_new() : NULL;
	if (!thread) {
		note(writer,
		     "Threads that blocked all signals before selfprof_start() were not sampled; start sooner, or preload the library with SELFPROF_START=paused.");
		return;
	}
	memcpy(thread->name, status.name, sizeof thread->name);
	actions_expect_threads();
	thread->adopted = true;
	thread->signal = signal;
	if (threads_list(thread, tid, false)) {
		capture_thread(writer, thread, clock_now());
		sources_summon(thread);
	} else {
		thread_free(thread);
	}
}

void adopt_other_threads(void)
{
	signal_mask before = signals_block_all();
	struct writer writer = {0};
	char entries[2048] __attribute__((aligned(8))) = {0};

	writer_follow(&writer);
	descriptors_visit();
	int fd = sys_open("/proc/self/task", O_RDONLY | O_DIRECTORY, 0);
	for (long size; fd >= 0 && (size = sys(getdents64, fd, entries, sizeof entries)) > 0;) {
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			const char *name = ((struct dirent64 *)(entries + at))->d_name;
			pid_t tid = (pid_t)text_take_number(&name, 10);

			if (tid && tid != service_tid())
				adopt(tid, &writer);
		}
	}
	if (fd >= 0)
		sys(close, fd);
	descriptors_leave();
	writer_release(&writer);
	signals_restore(before);
}
