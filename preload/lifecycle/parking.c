/* Each thread is held in the handler of the signal that glibc keeps for changing all threads' user ids, since
 * a host can neither block nor handle that one. To the host, its threads are only not being scheduled. */
#include "lifecycle/parking.h"

#include <signal.h>
#include <sys/stat.h>

#include "common/base/lock.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "signals/interruptions.h"

#define GLIBC_SETXID 33
/* A later exit handler, or the flush of stdio, may need a parked thread's help or its lock. */
#define GRACE (100 * MILLISECOND)
#define MOST_ROUNDS 4
#define TASKS "/proc/self/task"

struct task_entry {
	uint64_t inode, offset;
	unsigned short size;
	unsigned char type;
	char name[];
};

typedef void handler_with_info(int signal, siginfo_t *info, void *context);

static handler_with_info *glibc_handler;
static int ended; /* a futex */
static uint64_t until_ns;

bool parking_is_needed(void)
{
	struct stat tasks = {0};

	/* A folder has a link for itself, one in its parent, and one in each folder within it. */
	return sys(newfstatat, AT_FDCWD, TASKS, &tasks, 0) < 0 || tasks.st_nlink != 3;
}

static void park(int signal, siginfo_t *info, void *context)
{
	if (info->si_code != SI_QUEUE) {
		glibc_handler(signal, info, context);
		return;
	}
	while (!load_acquire(ended))
		sys(futex, &ended, FUTEX_WAIT_PRIVATE, 0, NULL);
	for (uint64_t now; (now = clock_now()) < until_ns;) {
		struct timespec rest = to_timespec(until_ns - now);

		sys(nanosleep, &rest, NULL);
	}
	interruptions_excuse(context);
}

/* Returns the sum of the threads' ids, which changes with them. */
static uint64_t signal_the_others(void)
{
	siginfo_t info = {.si_signo = GLIBC_SETXID, .si_code = SI_QUEUE};
	int fd = sys_open(TASKS, O_RDONLY | O_DIRECTORY, 0);
	uint64_t entries[256] = {0}, sum = 0;
	pid_t self = sys_gettid();

	for (long size; fd >= 0 && (size = sys(getdents64, fd, entries, sizeof entries)) > 0;) {
		for (long at = 0; at < size;) {
			const struct task_entry *entry = (const void *)((const char *)entries + at);
			const char *name = entry->name;
			pid_t tid = (pid_t)text_take_number(&name, 10);

			if (tid && tid != self)
				sys(rt_tgsigqueueinfo, process.pid, tid, GLIBC_SETXID, &info);
			sum += tid;
			at += entry->size;
		}
	}
	if (fd >= 0)
		sys(close, fd);
	return sum;
}

void parking_begin(void)
{
	struct kernel_action action = {0};
	uint64_t before = 0, after;

	/* glibc has set its handler by the time that it has made a thread. */
	if (sys(rt_sigaction, GLIBC_SETXID, NULL, &action, sizeof(signal_mask)) < 0 ||
	    !(action.flags & SA_SIGINFO))
		return;
	glibc_handler = (handler_with_info *)(void (*)(void))action.handler;
	action.handler = (void (*)(int))(void (*)(void))park;
	action.mask = ~(signal_mask)0;
	sys(rt_sigaction, GLIBC_SETXID, &action, NULL, sizeof(signal_mask));
	/* A thread may start another before it is reached. */
	for (int round = 0; round < MOST_ROUNDS && (after = signal_the_others()) != before; round++)
		before = after;
}

void parking_end(void)
{
	until_ns = clock_now() + GRACE;
	store_release(ended, 1);
	sys(futex, &ended, FUTEX_WAKE_PRIVATE, INT32_MAX);
}
