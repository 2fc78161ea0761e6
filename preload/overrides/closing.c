/* close, dup2 and their relatives. */
#include "overrides/closing.h"

#include "capture/profiler.h"
#include "common/base/descriptors.h"
#include "common/base/lock.h"
#include "common/base/process.h"
#include "overrides/override.h"
#include "signals/migration.h"

/* Kept descriptors are hidden from the host, so it cannot come by their numbers. Unless it closed one behind
 * libc's back and was given the number again; that is rarely with close-on-exec. */
bool closing_is_refused(int fd)
{
	if (likely(!descriptors_is_kept(fd)))
		return false;
	return load_relaxed(profiler.halted) || sys(fcntl, fd, F_GETFD) == FD_CLOEXEC;
}

OVERRIDE(int, close, (int fd))
{
	if (unlikely(closing_is_refused(fd)))
		return (int)with_errno(-EBADF);
	if (unlikely((unsigned)fd <= 2) && profiler_is_on())
		descriptors_expect_reopening();
	/* A host that closes numbers blindly could hit one that another thread has just opened for us. */
	if (unlikely(load_ordered(descriptors.visits)))
		descriptors_await_visits();
	return NEXT_OF(close)(fd);
}

int closing_range(unsigned first, unsigned last, unsigned flags)
{
	descriptors_sweep_begin();
	int result = descriptors_close_others(first, last, flags);
	descriptors_sweep_end();
	return result;
}

OVERRIDE(int, close_range, (unsigned first, unsigned last, int flags))
{
	return (int)with_errno(closing_range(first, last, flags));
}

OVERRIDE(void, closefrom, (int lowest))
{
	int fd = lowest < 0 ? 0 : lowest;

	if (closing_range(fd, ~0u, 0) == 0)
		return;
	descriptors_sweep_begin();
	for (int kept; (kept = descriptors_next_kept(fd)) >= 0; fd++)
		while (fd < kept)
			sys(close, fd++);
	if (NEXT_OF(closefrom))
		NEXT_OF(closefrom)(fd);
	descriptors_sweep_end();
}

/* Gives a kept descriptor another number, since the host wants this one. */
static void make_way(int fd)
{
	if (likely(!descriptors_is_kept(fd)) || load_relaxed(profiler.halted) || !process_is_ours())
		return;
	signal_mask before = signals_block_all();
	int slot = descriptors_find_kept(fd);
	if (slot >= 0 && !descriptors_keep(slot, fd, KEEP_IF_FREE))
		store_relaxed(descriptors.kept[slot], 0);
	signals_restore(before);
}

int closing_by_dup3(int from, int to, int flags)
{
	if (closing_is_refused(from))
		return -EBADF;
	descriptors_sweep_begin();
	make_way(to);
	int result = (int)sys(dup3, from, to, flags);
	descriptors_sweep_end();
	return result;
}

OVERRIDE(int, dup3, (int from, int to, int flags))
{
	return (int)with_errno(closing_by_dup3(from, to, flags));
}

OVERRIDE(int, dup2, (int from, int to))
{
	if (closing_is_refused(from))
		return (int)with_errno(-EBADF);
	descriptors_sweep_begin();
	make_way(to);
	int result = NEXT_OF(dup2)(from, to);
	descriptors_sweep_end();
	return result;
}

static bool look_at_fcntl(int fd, int command, long argument)
{
	if (unlikely(command == F_SETSIG))
		signals_host_wants((int)argument ? (int)argument : SIGIO);
	else if (unlikely(command == F_SETOWN || command == F_SETOWN_EX))
		signals_host_wants(SIGIO);
	return !closing_is_refused(fd);
}

/* Both CPUs pass a variadic argument as they would a declared one. */
OVERRIDE(int, fcntl, (int fd, int command, long argument))
{
	return look_at_fcntl(fd, command, argument) ? NEXT(fcntl)(fd, command, argument)
	                                            : (int)with_errno(-EBADF);
}

OVERRIDE(int, fcntl64, (int fd, int command, long argument))
{
	return look_at_fcntl(fd, command, argument) ? NEXT(fcntl64)(fd, command, argument)
	                                            : (int)with_errno(-EBADF);
}
