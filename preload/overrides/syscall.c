/* syscall and prctl: the doors through which a host can reach most of the other overrides' calls. */
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "capture/preamble.h"
#include "capture/profiler.h"
#include "common/base/descriptors.h"
#include "lifecycle/finish.h"
#include "lifecycle/fork.h"
#include "lifecycle/handover.h"
#include "lifecycle/sandbox.h"
#include "lifecycle/start.h"
#include "lifecycle/threads.h"
#include "overrides/closing.h"
#include "overrides/override.h"
#include "overrides/privileges.h"
#include "overrides/sigaction.h"
#include "signals/deliver.h"
#include "signals/masks.h"
#include "signals/migration.h"
#include "sources/perf_sampling.h"
#include "sources/service.h"

#define DISPATCH_SYSTEM_CALLS 59 /* PR_SET_SYSCALL_USER_DISPATCH, of Linux 5.11 */

/* Libraries find out what the kernel supports by passing no filter at all. */
static void before_seccomp(bool strict, long program)
{
	if (strict || program)
		sandbox_before_filter(strict ? NULL : (const struct sock_fprog *)program);
}

static bool changes_credentials(int option)
{
	return option == PR_SET_KEEPCAPS || option == PR_SET_SECUREBITS;
}

static bool concerns_us(int option)
{
	return option == PR_SET_SECCOMP || option == PR_SET_NAME || option == PR_SET_TSC ||
	       option == DISPATCH_SYSTEM_CALLS || option == PR_TASK_PERF_EVENTS_DISABLE ||
	       changes_credentials(option);
}

/* Our handler's system calls would be sent to the host's SIGSYS handler too. */
static void before_dispatching(void)
{
	if (!this_thread || !profiler_is_on() || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	note(&this_thread->writer,
	     "A thread was not sampled once it had its system calls sent to a handler of its own, as under Wine.");
	signals_restore(before);
	threads_leave();
}

static long control_process(int option, long a, long b, long c, long d)
{
	if (changes_credentials(option))
		return privileges_call_alone(SYS_prctl, (long[]){option, a, b, c, d});
	if (option == PR_SET_SECCOMP)
		before_seccomp(a == SECCOMP_MODE_STRICT, b);
	if (option == PR_SET_TSC && a == PR_TSC_SIGSEGV) {
		profiler_start_if_preloaded();
		process_avoid_vdso_clock();
	}
	if (option == DISPATCH_SYSTEM_CALLS && a)
		before_dispatching();
	long result = sys(prctl, option, a, b, c, d);
	if (option == PR_SET_NAME && result == 0)
		threads_renamed(pthread_self(), (const char *)a);
	if (option == PR_TASK_PERF_EVENTS_DISABLE && result == 0)
		threads_renew_events();
	return with_errno(result);
}

/* Both CPUs pass variadic arguments as they would declared ones. */
OVERRIDE(int, prctl, (int option, long a, long b, long c, long d))
{
	if (concerns_us(option))
		return (int)control_process(option, a, b, c, d);
	return NEXT(prctl)(option, a, b, c, d);
}

/* Our two signals go through libc's sigaction, which supplies its own way back from the handler. */
static long change_action(int signal, const struct kernel_action *action, struct kernel_action *old)
{
	struct sigaction wanted = {0}, was;

	if (action) {
		wanted = (struct sigaction){.sa_handler = action->handler, .sa_flags = (int)action->flags};
		*mask_of(&wanted.sa_mask) = action->mask;
	}
	int result = sigaction_as_host(signal, action ? &wanted : NULL, &was);
	if (result == 0 && old)
		*old = (struct kernel_action){was.sa_handler, (unsigned)was.sa_flags, was.sa_restorer,
		                              *mask_of(&was.sa_mask)};
	return result;
}

static long fork_bare(long number, const long *a)
{
	descriptors_sweep_begin();
	long child = arch_syscall(number, a[0], a[1], a[2], a[3], a[4], 0);
	if (child == 0)
		profiler_after_bare_fork();
	else
		descriptors_sweep_end();
	return with_errno(child);
}

static long start_program(long number, const long *a)
{
	struct handover handover = handover_begin(true);

	return handover_end(&handover, with_errno(arch_syscall(number, a[0], a[1], a[2], a[3], a[4], 0)));
}

/* Newer than the oldest headers that we build with. The numbers are the same on every CPU. */
enum { IO_URING_SETUP = 425, IO_URING_REGISTER = 427 };

static long lock_for_io_uring(long number, const long *a)
{
	long result = arch_syscall(number, a[0], a[1], a[2], a[3], 0, 0);

	if (result == -ENOMEM && profiler_is_on() && process_is_ours()) {
		signal_mask before = signals_block_all();
		bool freed = perf_yield_locked_memory();

		signals_restore(before);
		if (freed)
			result = arch_syscall(number, a[0], a[1], a[2], a[3], 0, 0);
	}
	return with_errno(result);
}

/* Returns whether the call has been dealt with. Pointers are the host's to get wrong, as some do to probe
 * memory. */
static bool intercept(long number, const long *a, long *result)
{
	switch (number) {
	case SYS_close:
		*result = closing_is_refused((int)a[0]) ? with_errno(-EBADF) : 0;
		return *result != 0;
	case SYS_close_range:
		*result = with_errno(closing_range(a[0], a[1], a[2]));
		return true;
#ifdef SYS_dup2
	case SYS_dup2:
#endif
	case SYS_dup3:
		if ((int)a[0] == (int)a[1])
			return false;
		*result =
			with_errno(closing_by_dup3((int)a[0], (int)a[1], number == SYS_dup3 ? (int)a[2] : 0));
		return true;
	case SYS_rt_sigprocmask:
		if ((unsigned)a[0] > SIG_SETMASK || a[3] != sizeof(signal_mask))
			return false;
		*result = with_errno(masks_change((int)a[0], (const signal_mask *)a[1], (signal_mask *)a[2]));
		return true;
	case SYS_rt_sigaction:
		if (((int)a[0] != signals.primary && (int)a[0] != signals.spare) ||
		    a[3] != sizeof(signal_mask))
			return false;
		*result = change_action((int)a[0], (const struct kernel_action *)a[1],
		                        (struct kernel_action *)a[2]);
		return true;
	case SYS_sigaltstack:
		*result = with_errno(deliver_change_stack((const stack_t *)a[0], (stack_t *)a[1]));
		return true;
	case SYS_rt_sigtimedwait:
	case SYS_signalfd4:
		signals_host_waits_for((const signal_mask *)a[number == SYS_signalfd4]);
		return false;
	case SYS_mq_notify:
		service_keep_sharing_descriptors();
		return false;
	case IO_URING_SETUP:
	case IO_URING_REGISTER:
		*result = lock_for_io_uring(number, a);
		return true;
	case SYS_execve:
	case SYS_execveat:
		*result = start_program(number, a);
		return true;
#ifdef SYS_fork
	case SYS_fork:
#endif
	case SYS_clone:
		if (number == SYS_clone && (!clone_is_fork(a[0]) || a[1]))
			return false;
		*result = fork_bare(number, a);
		return true;
	case SYS_unshare:
	case SYS_setns:
	case SYS_capset:
	case SYS_setuid:
	case SYS_setreuid:
	case SYS_setresuid:
		*result = privileges_call_alone(number, a);
		return true;
	case SYS_prctl:
		*result = control_process((int)a[0], a[1], a[2], a[3], a[4]);
		return true;
	case SYS_seccomp:
		if ((unsigned)a[0] <= SECCOMP_SET_MODE_FILTER)
			before_seccomp((unsigned)a[0] == SECCOMP_SET_MODE_STRICT && !a[1] && !a[2], a[2]);
		return false;
	case SYS_exit:
		threads_leave();
		return false;
	case SYS_exit_group:
		profiler_finish((int)a[0]);
		return false;
	default:
		return false;
	}
}

struct outcome {
	long result;
	bool done;
};

/* Kept apart, so that the override can end in a tail call: a clone with a new stack needs that. */
__attribute__((noinline)) static struct outcome look_at(long number, long a, long b, long c, long d, long e)
{
	const long arguments[] = {a, b, c, d, e};
	struct outcome outcome = {0};

	outcome.done = intercept(number, arguments, &outcome.result);
	return outcome;
}

OVERRIDE(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
	if (number != SYS_futex && load_relaxed(signals.active)) {
		struct outcome outcome = look_at(number, a, b, c, d, e);

		if (outcome.done)
			return outcome.result;
	}
	return NEXT_OF(syscall)(number, a, b, c, d, e, f);
}
