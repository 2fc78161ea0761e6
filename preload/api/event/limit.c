/* Overflow limits for clock events on kernels where PERF_EVENT_IOC_REFRESH is not safe. A wrapper round the
 * program's handler counts the signals, and makes the last one look as the kernel's would. */
#include <errno.h>
#include <poll.h>

#include "api/event/internal.h"
#include "common/base/sys.h"
#include "common/event/perf.h"

#define FD_LIMIT (1 << 20)
/* The limit was reached. A signal that was already on its way is dropped. */
#define SPENT (-1)

/* By descriptor: the overflows left, 0 for no limit, or SPENT. Never unmapped, so a late signal is harmless.
 */
static atomic_int *_Atomic remaining;
static struct sigaction *_Atomic wrapped;
static const char *assumed_release;

void limit_assume_release(const char *release)
{
	assumed_release = release;
}

bool limit_is_ours(const struct perf_event_attr *attr)
{
	return perf_is_clock(attr) && (perf_clock_limit_freezes(NULL) ||
	                               (assumed_release && perf_clock_limit_freezes(assumed_release)));
}

static atomic_int *counter_of(int fd)
{
	atomic_int *counters = remaining;

	return counters && fd >= 0 && fd < FD_LIMIT ? &counters[fd] : NULL;
}

static void count_overflow(int signal, siginfo_t *info, void *context)
{
	atomic_int *counter = info->si_code == POLL_IN ? counter_of(info->si_fd) : NULL;
	int left = counter ? *counter : 0;
	const struct sigaction *action = &wrapped[signal];

	while (left > 0 && !atomic_compare_exchange_weak(counter, &left, left == 1 ? SPENT : left - 1))
		continue;
	if (left == SPENT)
		return;
	if (left == 1) {
		sys(ioctl, info->si_fd, PERF_EVENT_IOC_DISABLE, 0);
		info->si_code = POLL_HUP;
		info->si_band = POLLHUP | POLLERR;
	}
	if (action->sa_flags & SA_SIGINFO)
		action->sa_sigaction(signal, info, context);
	else
		action->sa_handler(signal);
}

static bool map_tables(void)
{
	size_t size = FD_LIMIT * sizeof(atomic_int) + NSIG * sizeof(struct sigaction);
	atomic_int *none = NULL, *fresh = remaining ? NULL : sys_map_zeros(size);

	if (fresh && !atomic_compare_exchange_strong(&remaining, &none, fresh))
		sys(munmap, fresh, size);
	if (remaining)
		wrapped = (struct sigaction *)(remaining + FD_LIMIT);
	return remaining != NULL;
}

int limit_add(int fd, int signal, int overflows)
{
	struct sigaction action;

	if (!signal || sigaction(signal, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
	    action.sa_handler == SIG_IGN)
		return api_fail(
			EOPNOTSUPP,
			"on Linux 6.16 and 6.17 a clock event's limit can freeze the machine, so it is counted in the signal's handler, and there is none; set opts.signal and opts.handler");
	if (fd >= FD_LIMIT || !map_tables())
		return api_fail(ENOMEM, "out of memory");
	if (action.sa_sigaction != count_overflow) {
		wrapped[signal] = action;
		action.sa_sigaction = count_overflow;
		action.sa_flags |= SA_SIGINFO;
		sigaction(signal, &action, NULL);
	}
	limit_resume(fd);
	atomic_fetch_add(&remaining[fd], overflows);
	return 0;
}

void limit_resume(int fd)
{
	atomic_int *counter = counter_of(fd);
	int spent = SPENT;

	if (counter)
		atomic_compare_exchange_strong(counter, &spent, 0);
}

void limit_forget(int fd)
{
	atomic_int *counter = counter_of(fd);

	if (counter)
		*counter = 0;
}
