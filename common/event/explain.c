/* Says why the kernel refused an event. Its errno is only a hint: the cause is found by asking further. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "common/base/sys.h"
#include "common/event/kernel_files.h"
#include "common/event/kinds.h"
#include "common/event/perf.h"

/* A negative or unreadable setting reads as 0, which forbids nothing. */
static int setting(const char *path)
{
	uint64_t value;

	return files_take_number(sys_open(path, O_RDONLY, 0), &value) == 0 ? (int)value : 0;
}

/* The kernel itself answers a null attr with EFAULT. */
static bool filtered(void)
{
	return sys(prctl, PR_GET_SECCOMP) == SECCOMP_MODE_FILTER &&
	       sys(perf_event_open, NULL, 0, -1, -1, 0) != -EFAULT;
}

static bool needs_core_pmu(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	       attr->type == PERF_TYPE_RAW;
}

static void explain_denial(const struct perf_event_attr *attr, pid_t tid, int paranoid, struct why why)
{
	if (paranoid > 2)
		text_format(
			why.text, why.size,
			"perf_event_paranoid is %d, which forbids all perf events; set kernel.perf_event_paranoid=2, or grant CAP_PERFMON",
			paranoid);
	else if (tid == -1 && paranoid > 0)
		text_format(
			why.text, why.size,
			"perf_event_paranoid is %d, which forbids watching a whole CPU; set kernel.perf_event_paranoid=0, or grant CAP_PERFMON",
			paranoid);
	else if (!attr->exclude_kernel && paranoid > 1)
		text_format(
			why.text, why.size,
			"perf_event_paranoid is %d, which forbids counting in the kernel; %sset kernel.perf_event_paranoid=1, or grant CAP_PERFMON",
			paranoid,
			event_fires_in_kernel(attr) || attr->type >= PERF_TYPE_MAX || attr->exclude_user
				? ""
				: "add :u, ");
	else if (tid > 0 && sys(tgkill, sys_getpid(), tid, 0) != 0)
		text_format(
			why.text, why.size,
			"this user may not watch thread %d; it takes the right to ptrace it, or CAP_PERFMON",
			tid);
	else
		text_format(
			why.text, why.size,
			"permission denied with perf_event_paranoid at %d; this event needs CAP_PERFMON, or a security module forbids it",
			paranoid);
}

static const char *invalid_because(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
	if (attr->sample_period > INT64_MAX)
		return "the period must fit in 63 bits";
	if (attr->freq &&
	    attr->sample_freq > (uint64_t)setting("/proc/sys/kernel/perf_event_max_sample_rate"))
		return "the frequency is above kernel.perf_event_max_sample_rate; ask for less";
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return attr->bp_type == HW_BREAKPOINT_R
		               ? "this CPU cannot watch reads alone; use :rw"
		               : "the watchpoint is invalid; its address must be in user memory, and a multiple of its length";
	if (attr->precise_ip)
		return "this event cannot be sampled so precisely; use fewer :p";
	if (attr->type >= PERF_TYPE_MAX && (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv))
		return "this PMU cannot tell user code from the kernel; leave out :u and :k";
	if (attr->type >= PERF_TYPE_MAX && attr->sample_period)
		return "this PMU counts but cannot sample; use the event as a counter";
	if (attr->type >= PERF_TYPE_MAX && tid != -1)
		return "this PMU refuses the event; it may count only for whole CPUs, not for a thread";
	if (cpu >= 0)
		return "the kernel finds the event invalid; check that the CPU exists, and that a group fits the counters";
	return "the kernel finds the event invalid; check its encoding, and that a group fits the counters";
}

static const char *failed_because(const struct perf_event_attr *attr, pid_t tid, int cpu, int error)
{
	switch (error) {
	case ENOSYS:
		return "this kernel or emulator has no perf events (CONFIG_PERF_EVENTS)";
	case ENOENT:
		return needs_core_pmu(attr)
		               ? "this CPU has no such counter; `selfprof list` shows what opens here"
		               : "this kernel does not have the event; `selfprof list` shows what opens here";
	case EINVAL:
		return invalid_because(attr, tid, cpu);
	case EOPNOTSUPP:
		return attr->precise_ip ? "this event cannot be sampled so precisely; use fewer :p"
		       : attr->sample_period
		               ? "this PMU counts but cannot sample; use the event as a counter, or sample task-clock"
		               : "this PMU lacks a feature that the event asks for";
	case ENODEV:
		return cpu >= 0 ? "that CPU is offline, or lacks the event"
		                : "this CPU lacks a feature that the event needs";
	case ESRCH:
		return "the thread or process does not exist, or has ended";
	case EMFILE:
	case ENFILE:
		return "out of descriptors, of which an event takes one for each thread and CPU; raise `ulimit -n`";
	case ENOSPC:
		return "all of the CPU's watchpoint registers are in use; x86-64 has four";
	case EBUSY:
		return "another program has the PMU to itself; try again when it has finished";
	case ENOMEM:
		return "the kernel is out of memory";
	case E2BIG:
		return "the event uses a field that this kernel does not know, or its group is too large";
	default:
		return NULL;
	}
}

void event_explain_on(const struct perf_event_attr *attr, pid_t tid, int cpu, int error, char *text,
                      size_t size)
{
	struct why why = {text, size};
	int paranoid = setting("/proc/sys/kernel/perf_event_paranoid");
	bool denied = error == EACCES || error == EPERM;
	struct utsname system = {0};
	const char *cause;

	sys(uname, &system);
	/* Above 2, Debian's and Ubuntu's kernels say EACCES before they look at the attr. */
	if (perf_is_gvisor(&system))
		cause = "gVisor has no perf events";
	else if ((denied || error == ENOSYS) && !(error == EACCES && paranoid > 2) && filtered())
		cause = "a seccomp filter forbids perf_event_open, as in most containers; allow that call, or run with --cap-add PERFMON";
	else if (needs_core_pmu(attr) &&
	         (denied || error == ENOENT || error == ENODEV || error == EOPNOTSUPP) && !pmu_has_core())
		cause = "there is no PMU on this machine, as in most virtual ones, so no hardware counters; try task-clock";
	else
		cause = failed_because(attr, tid, cpu, error);

	if (cause)
		text_format(text, size, "%s", cause);
	else if (denied)
		explain_denial(attr, tid, paranoid, why);
	else
		text_format(text, size, "perf_event_open failed with errno %d", error);
}

void event_explain(const struct perf_event_attr *attr, int error, char *why, size_t why_size)
{
	event_explain_on(attr, 0, -1, error, why, why_size);
}
