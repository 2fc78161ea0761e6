/* Opens perf events and routes their overflows to a signal. */
#include "common/event/perf.h"

#include <errno.h>
#include <string.h>

#include "common/base/sys.h"
#include "common/base/text.h"

int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd, bool close_on_exec)
{
	unsigned long flags = close_on_exec ? PERF_FLAG_FD_CLOEXEC : 0;
	long fd = sys(perf_event_open, attr, tid, cpu, group_fd, flags);

	if (fd == -EINVAL && attr->remove_on_exec) {
		attr->remove_on_exec = 0;
		fd = sys(perf_event_open, attr, tid, cpu, group_fd, flags);
	}
	return (int)fd;
}

int perf_route(int fd, int signal, int owner_type, pid_t owner)
{
	struct f_owner_ex target = {.type = owner_type, .pid = owner};
	long result = sys(fcntl, fd, F_SETOWN_EX, &target);

	/* Without F_SETSIG, even for SIGIO, the signal carries no si_fd. O_ASYNC opens the gate, so it is
	 * last. */
	if (result == 0)
		result = sys(fcntl, fd, F_SETSIG, signal);
	if (result == 0)
		result = sys(fcntl, fd, F_SETFL, O_RDWR | O_ASYNC);
	return (int)result;
}

/* io_uring came with Linux 5.1. 5.10 and 6.1 were seen to share the sum, and 6.12 not to. */
bool perf_shares_locked_memory(const char *release)
{
	return kernel_version(release) >= 501 && kernel_version(release) < 612;
}

bool perf_is_gvisor(const struct utsname *system)
{
	return strcmp(system->version, "#1 SMP Sun Jan 10 15:06:54 PST 2016") == 0 ||
	       strstr(system->release, "-gvisor");
}

bool perf_clock_limit_freezes(const char *release)
{
	struct utsname system;

	if (!release) {
		system.release[0] = '\0';
		if (sys(uname, &system) != 0)
			return true;
		release = system.release;
	}
	return release[0] == '6' && release[1] == '.' && release[2] == '1' &&
	       (release[3] == '6' || release[3] == '7') && (release[4] < '0' || release[4] > '9');
}
