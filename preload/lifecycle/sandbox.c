/* A filter that is being installed can be read, and is run on our system calls. One that was inherited
 * cannot, so a child that nobody will miss tries the doubtful calls first. */
#include "lifecycle/sandbox.h"

#include <linux/audit.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "capture/capture.h"
#include "capture/preamble.h"
#include "capture/profiler.h"
#include "capture/usage.h"
#include "common/base/process.h"
#include "lifecycle/run.h"
#include "lifecycle/seccomp_bpf.h"
#include "lifecycle/threads.h"
#include "sources/service.h"

struct planned_call {
	int number;
	long arguments[4];
};

/* What recording, and then the end of a thread or of the process, may call. test_seccomp.py compares these
 * lists with the source. */
static const struct planned_call needed[] = {
	{SYS_rt_sigreturn, {0}},
	{SYS_rt_sigprocmask, {SIG_SETMASK}},
	{SYS_rt_sigaction, {SIGIO}},
	{SYS_rt_sigtimedwait, {0}},
	{SYS_rt_sigpending, {0}},
	{SYS_rt_sigqueueinfo, {0}},
	{SYS_rt_tgsigqueueinfo, {0}},
	{SYS_sigaltstack, {0}},
	{SYS_clock_gettime, {-2}},
	{SYS_clock_gettime, {CLOCK_PROCESS_CPUTIME_ID}},
	{SYS_clock_getres, {-2}},
	{SYS_nanosleep, {0}},
	{SYS_timer_create, {0}},
	{SYS_timer_settime, {0}},
	{SYS_timer_delete, {0}},
	{SYS_futex, {0, FUTEX_WAIT_PRIVATE}},
	{SYS_getpid, {0}},
	{SYS_getppid, {0}},
	{SYS_gettid, {0}},
	{SYS_geteuid, {0}},
	{SYS_getcwd, {0}},
	{SYS_getrusage, {0}},
	{SYS_uname, {0}},
	{SYS_prctl, {PR_GET_NAME}},
	{SYS_prctl, {PR_GET_SECCOMP}},
	{SYS_prlimit64, {0}},
	{SYS_mmap, {0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED}},
	{SYS_mmap, {0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED}},
	{SYS_munmap, {0}},
	{SYS_mprotect, {0}},
	{SYS_madvise, {0, 0, MADV_DONTNEED}},
	{SYS_openat, {AT_FDCWD, 0, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC}},
	{SYS_close, {0}},
	{SYS_read, {3}},
	{SYS_write, {2}},
	{SYS_pread64, {3}},
	{SYS_pwritev, {3}},
	{SYS_fstat, {3}},
	{SYS_newfstatat, {0}},
	{SYS_fstatfs, {3}},
	{SYS_ftruncate, {3}},
	{SYS_flock, {3}},
	{SYS_mkdirat, {0}},
	{SYS_unlinkat, {0}},
	{SYS_readlinkat, {0}},
	{SYS_fcntl, {3, F_DUPFD_CLOEXEC}},
	{SYS_fcntl, {3, F_GETFD}},
	{SYS_fcntl, {3, F_OFD_SETLK}},
};
static const struct planned_call for_perf[] = {{SYS_perf_event_open, {0}},
                                               {SYS_fcntl, {3, F_SETOWN_EX}},
                                               {SYS_fcntl, {3, F_SETSIG}},
                                               {SYS_fcntl, {3, F_SETFL}},
                                               {SYS_ioctl, {3, PERF_EVENT_IOC_ENABLE}}};
static const struct planned_call for_counters[] = {{SYS_ioctl, {3, PERF_EVENT_IOC_ID}}};
/* With what libc calls to start a thread. */
static const struct planned_call for_service[] = {
	{SYS_clone,
         {CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS |
          CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID}},
	{SYS_clone3, {0}},
	{SYS_set_robust_list, {0}},
	{SYS_rseq, {0}},
	{SYS_prctl, {PR_SET_NAME}},
	{SYS_close_range, {0}},
	{SYS_exit, {0}}};
static const struct planned_call for_copying[] = {{SYS_process_vm_readv, {0}}};
static const struct planned_call for_unlocking[] = {{SYS_munlock, {0}}};

static bool survives(long number)
{
	int status = 0;
	/* With no signal at its end, only a wait that asks for such children can see it. */
	long child = sys(clone, 0, 0, 0, 0, 0);

	if (child == 0) {
		sys(prlimit64, 0, RLIMIT_CORE, (&(struct rlimit){0, 0}), NULL);
		sys(prctl, PR_SET_DUMPABLE, 0);
		arch_syscall(number ? number : SYS_perf_event_open, 0, 0, 0, 0, 0, 0);
		arch_syscall(number ? number : SYS_process_vm_readv, 0, 0, 0, 0, 0, 0);
		sys(exit_group, 0);
	}
	return child > 0 && sys(wait4, child, &status, __WALL, NULL) == child && status == 0;
}

void sandbox_start(void)
{
	if (sys(prctl, PR_GET_SECCOMP) <= 0)
		return;
	/* With SIGSYS blocked, a filter that traps ends the child too. */
	signal_mask before = signals_block_all();
	if (!survives(0)) {
		profiler.perf_forbidden = !survives(SYS_perf_event_open);
		memory_by_probing = !survives(SYS_process_vm_readv);
	}
	signals_restore(before);
}

static bool tolerates(const struct sock_fprog *filter, const struct planned_call *calls, size_t count)
{
	for (const struct planned_call *call = calls; call < calls + count; call++) {
		struct seccomp_data data = {.nr = call->number,
		                            .arch = ARCH_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE};

		memcpy(data.args, call->arguments, sizeof call->arguments);
		uint32_t action = filter ? seccomp_bpf_run(filter, &data) & SECCOMP_RET_ACTION_FULL
		                         : SECCOMP_RET_KILL_THREAD;
		bool may_fail = call->number != SYS_rt_sigreturn && call->number != SYS_rt_sigprocmask &&
		                call->number != SYS_getpid;
		if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG &&
		    (action != SECCOMP_RET_ERRNO || !may_fail))
			return false;
	}
	return true;
}

static void halt(void)
{
	service_stop();
	signal_mask before = signals_block_all();
	usage_update(clock_now());
	dump.header->stop = SELFPROF_STOP_SECCOMP;
	store_release(profiler.halted, true);
	threads_halt();
	signals_restore(before);
}

void sandbox_before_filter(const struct sock_fprog *filter)
{
	if (!profiler_is_on() || !process_is_ours())
		return;
	profiler.has_own_filter = true;
	if (!tolerates(filter, for_perf, COUNT_OF(for_perf)))
		store_relaxed(profiler.perf_forbidden, true);
	if (!tolerates(filter, for_copying, COUNT_OF(for_copying)))
		store_relaxed(memory_by_probing, true);
	if (!tolerates(filter, for_unlocking, COUNT_OF(for_unlocking)))
		store_relaxed(sys_maps_are_locked, false);
	if (!tolerates(filter, for_service, COUNT_OF(for_service)))
		service_forbid("a seccomp filter would punish its start", false);
	if (!tolerates(filter, needed, COUNT_OF(needed)) ||
	    (preamble.counter_count && !tolerates(filter, for_counters, COUNT_OF(for_counters)))) {
		run_set_flag(RUN_SANDBOXED);
		halt();
	} else {
		capture_pin();
	}
}
