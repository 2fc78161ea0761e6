/* Decides whether a signal was the first thread's, and takes it there. */
#include "signals/steering.h"

#include "common/base/descriptors.h"
#include "common/base/text.h"
#include "signals/actions.h"
#include "signals/masks.h"

/* Only a queued signal can be forged for another thread, so the true code travels in si_errno, added to this.
 */
#define CODE_CARRIER 0x5e1f0000
#define MOST_CODE 256
/* For the first thread to leave our handler, in which it may be waiting for a lock or for a CPU. */
#define PATIENCE (100 * MILLISECOND)
#define PATIENCE_WHILE_RUNNABLE SECOND
/* A program that leaves a signal to another thread spends one part in this many on our finding that out. */
#define LOOK_SHARE 100

static uint64_t left_alone_until[65];

struct stray_signal {
	int number;
	siginfo_t info;
	bool sent;
};

struct first_thread {
	char state;
	signal_mask blocked;
};

static bool is_news_of_child(int signal, const siginfo_t *info)
{
	return signal == SIGCHLD && info->si_code >= CLD_EXITED && info->si_code <= CLD_CONTINUED;
}

/* Left out are timers, for which the kernel prefers whichever thread is running, and what the process has
 * queued for itself, which may have been for this thread. */
static bool is_for_process(int signal, const siginfo_t *info)
{
	switch (info->si_code) {
	case SI_USER: /* with no sender, it is from outside a container, or any signal that met a full queue
	               */
		return info->si_pid || info->si_uid || signal == SIGTERM || signal == SIGINT;
	case SI_QUEUE:
		return info->si_pid != process.pid;
	case SI_KERNEL:
	case SI_MESGQ:
		return true;
	default:
		return is_news_of_child(signal, info);
	}
}

static bool take_first_status(const char *line, void *context)
{
	struct first_thread *first = context;
	const char *state = text_after(line, "State:\t"), *blocked = text_after(line, "SigBlk:\t");

	if (state)
		first->state = *state;
	if (blocked)
		first->blocked = text_take_number(&blocked, 16);
	return blocked != NULL;
}

/* Only our handler and libc itself block libc's signals, and neither for long. */
static bool first_thread_accepts(int signal)
{
	struct first_thread first = {0};

	for (uint64_t start_ns = clock_now();; pause_briefly()) {
		if (!descriptors_read_lines("/proc/self/status", take_first_status, &first) ||
		    first.state == 'Z')
			return false;
		if (!(first.blocked & LIBC_SIGNALS))
			return !(first.blocked & signal_bit(signal));
		if (clock_now() - start_ns > (first.state == 'R' ? PATIENCE_WHILE_RUNNABLE : PATIENCE))
			return false;
	}
}

/* News of a child is for the thread that made it. The list is one line without an end. */
static bool is_first_threads_child(pid_t child)
{
	char text[4096] = "";

	text_format(text, sizeof text, "/proc/self/task/%d/children", process.pid);
	int fd = sys_open(text, O_RDONLY, 0);
	if (fd < 0)
		return false;
	long size = sys(read, fd, text, sizeof text - 1);
	sys(close, fd);
	text[size > 0 ? size : 0] = '\0';
	for (const char *at = text; *at;)
		if ((pid_t)text_take_number(&at, 10) == child)
			return true;
	return false;
}

static bool was_for_first_thread(const struct stray_signal *stray)
{
	uint64_t start_ns = clock_now();

	if (is_news_of_child(stray->number, &stray->info) && !is_first_threads_child(stray->info.si_pid))
		return false;
	if (first_thread_accepts(stray->number))
		return true;

	uint64_t now = clock_now();
	store_relaxed(left_alone_until[stray->number], now + (now - start_ns) * LOOK_SHARE);
	return false;
}

static void disguise(siginfo_t *info)
{
	info->si_errno = CODE_CARRIER + info->si_code;
	info->si_code = SI_QUEUE;
}

static void send_with_room(void *argument)
{
	struct stray_signal *stray = argument;
	siginfo_t *info = &stray->info;

	if (!descriptors_try_visit())
		return;
	bool strayed = was_for_first_thread(stray);
	descriptors_leave();
	if (!strayed)
		return;
	disguise(info);
	stray->sent = actions_send_to_wrapper(process.pid, stray->number, info);
}

bool steering_send_on(int signal, const siginfo_t *info)
{
	if (!actions_is_steered(signal) || !this_thread || !is_for_process(signal, info) ||
	    !profiler_is_on() || profiler.under_valgrind ||
	    clock_now() < load_relaxed(left_alone_until[signal]) || sys_gettid() == process.pid ||
	    !process_is_ours())
		return false;

	struct stray_signal stray = {signal, *info, false};
	signal_mask before = signals_block_all();
	thread_call_with_room(send_with_room, &stray);
	if (!stray.sent)
		signals_restore(before);
	return stray.sent;
}

void steering_defer_spare(const siginfo_t *info)
{
	siginfo_t copy = signals.deferred_info = *info;

	/* A waiter names itself and then looks, so one of the two finds the other. */
	__atomic_store_n(&signals.spare_deferred, true, __ATOMIC_SEQ_CST);
	pid_t waiter = load_ordered(signals.spare_waiter);
	if (!waiter || info->si_code == SI_TKILL || waiter == sys_gettid() ||
	    !swap_atomic(signals.spare_deferred, false))
		return;
	disguise(&copy);
	if (sys(rt_tgsigqueueinfo, process.pid, waiter, signals.spare, &copy) < 0)
		store_release(signals.spare_deferred, true);
}

bool steering_receive(siginfo_t *info)
{
	if (info->si_code != SI_QUEUE ||
	    (unsigned)info->si_errno - (CODE_CARRIER - MOST_CODE) >= 2 * MOST_CODE)
		return false;
	info->si_code = info->si_errno - CODE_CARRIER;
	info->si_errno = 0;
	return true;
}
