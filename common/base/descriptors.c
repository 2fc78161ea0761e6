/* Keeps the library's descriptors and the host's apart. */
#include "common/base/descriptors.h"

#include <sys/resource.h>

#include "common/base/process.h"

/* The kernel sizes the table by its highest descriptor, and fork copies all of it. */
#define HIGHEST_KEPT 1151
/* Up to this limit, hosts are known to use every descriptor they are allowed. */
#define LOW_LIMIT 1024
#define VISIT_PATIENCE 20
#define SWEEP_PATIENCE 5000
#define TIME_TO_REOPEN (50 * MILLISECOND)

struct descriptors descriptors = {.lowest_kept = INT_MAX};

/* A sweep that this thread's signal handler has interrupted is standing still, and no danger. */
static __thread int own_sweeps;
static __thread bool own_table;
static __thread uint64_t own_quiet_until_ns;

static bool may_be_reopening(void)
{
	uint64_t until = load_ordered(descriptors.quiet_until_ns);

	return until != own_quiet_until_ns && clock_now() < until;
}

/* Each side announces itself and then looks for the other, so at least one of them sees the other. */
static bool visit_unless_swept(void)
{
	if (own_table)
		return true;
	add_atomic(descriptors.visits, 1);
	if (load_ordered(descriptors.sweeps) <= own_sweeps)
		return true;
	descriptors_leave();
	return false;
}

bool descriptors_try_visit(void)
{
	if (!visit_unless_swept())
		return false;
	if (own_table || !may_be_reopening())
		return true;
	descriptors_leave();
	return false;
}

void descriptors_visit(void)
{
	for (int i = 0; i < VISIT_PATIENCE; i++) {
		if (visit_unless_swept())
			return;
		pause_briefly();
	}
	add_atomic(descriptors.visits, 1);
}

void descriptors_leave(void)
{
	if (!own_table)
		add_atomic(descriptors.visits, -1);
}

/* Bounded, because the child of a bare clone may have copied a count that nobody will lower. */
void descriptors_await_visits(void)
{
	for (int i = 0; i < SWEEP_PATIENCE && load_ordered(descriptors.visits) > 0 && process_is_ours(); i++)
		pause_briefly();
}

void descriptors_expect_reopening(void)
{
	own_quiet_until_ns = clock_now() + TIME_TO_REOPEN;
	swap_atomic(descriptors.quiet_until_ns, own_quiet_until_ns);
}

void descriptors_sweep_begin(void)
{
	own_sweeps++;
	add_atomic(descriptors.sweeps, 1);
	descriptors_await_visits();
}

void descriptors_sweep_end(void)
{
	add_atomic(descriptors.sweeps, -1);
	own_sweeps--;
}

static int copy_below(int fd, int ceiling)
{
	for (int at = ceiling - 1; at > 2 && at >= ceiling - 2 * KEPT_SLOTS; at--) {
		int copy = (int)sys(fcntl, fd, F_DUPFD_CLOEXEC, at);

		if (copy >= 0)
			return copy;
	}
	return -1;
}

static int copy_past_limit(int fd, const struct rlimit *limit)
{
	struct rlimit raised = {least(limit->rlim_cur + KEPT_SLOTS, limit->rlim_max), limit->rlim_max};

	if (raised.rlim_cur == limit->rlim_cur || sys(prlimit64, 0, RLIMIT_NOFILE, &raised) < 0)
		return -1;
	int copy = (int)sys(fcntl, fd, F_DUPFD_CLOEXEC, limit->rlim_cur);
	sys(prlimit64, 0, RLIMIT_NOFILE, limit);
	return copy;
}

bool descriptors_keep(int slot, int fd, enum keep cost)
{
	struct rlimit limit = {0};
	int copy = -1;

	sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	if (limit.rlim_cur <= LOW_LIMIT && cost != KEEP_IF_FREE)
		copy = copy_past_limit(fd, &limit);
	if (copy < 0 && (limit.rlim_cur > LOW_LIMIT || cost == KEEP_ALWAYS))
		copy = copy_below(fd, (int)least(limit.rlim_cur, HIGHEST_KEPT + 1));
	if (copy <= 0)
		return false;
	if (copy < load_relaxed(descriptors.lowest_kept))
		store_relaxed(descriptors.lowest_kept, copy);
	store_release(descriptors.kept[slot], copy);
	return true;
}

int descriptors_find_kept(int fd)
{
	for (int slot = 0; slot < KEPT_SLOTS && fd > 0; slot++)
		if (load_relaxed(descriptors.kept[slot]) == fd)
			return slot;
	return -1;
}

int descriptors_next_kept(unsigned fd)
{
	int next = -1;

	for (int slot = 0; slot < KEPT_SLOTS; slot++) {
		int kept = load_relaxed(descriptors.kept[slot]);

		if (kept && (unsigned)kept >= fd && (next < 0 || kept < next))
			next = kept;
	}
	return next;
}

int descriptors_close_others(unsigned first, unsigned last, unsigned flags)
{
	for (int kept; first <= last && (kept = descriptors_next_kept(first)) >= 0 && (unsigned)kept <= last;
	     first = kept + 1) {
		long result = (unsigned)kept > first ? sys(close_range, first, kept - 1, flags) : 0;

		if (result < 0 || (unsigned)kept == last)
			return (int)result;
	}
	return (int)sys(close_range, first, last, flags);
}

void descriptors_go_private(void)
{
	const unsigned unshare = 2; /* CLOSE_RANGE_UNSHARE */

	if (sys(close_range, ~0u, ~0u, unshare) < 0)
		return;
	own_table = true;
	descriptors_close_others(0, ~0u, 0);
}

bool descriptors_are_shared(void)
{
	return !own_table;
}

void descriptors_after_fork(void)
{
	descriptors.visits = 0;
	descriptors.quiet_until_ns = own_quiet_until_ns;
	descriptors.sweeps = own_sweeps;
}

static bool scan_lines(int fd, bool (*take)(const char *line, void *context), void *context)
{
	char buffer[PATH_MAX + 256];
	size_t held = 0;

	for (long got; (got = sys(read, fd, buffer + held, sizeof buffer - held)) > 0;) {
		size_t start = 0, end = held + got;

		for (size_t i = held; i < end; i++) {
			if (buffer[i] != '\n') /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult):
			                          read fills it */
				continue;
			buffer[i] = '\0';
			if (take(buffer + start, context))
				return true;
			start = i + 1;
		}
		held = end - start < sizeof buffer ? end - start : 0;
		memmove(buffer, buffer + start, held);
	}
	return false;
}

bool descriptors_read_lines(const char *path, bool (*take)(const char *line, void *context), void *context)
{
	descriptors_visit();
	int fd = sys_open(path, O_RDONLY, 0);
	bool taken = fd >= 0 && scan_lines(fd, take, context);
	if (fd >= 0)
		sys(close, fd);
	descriptors_leave();
	return taken;
}
