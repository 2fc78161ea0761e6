/* Calls after which the dump could be out of reach, or that a second thread would make fail. */
#include <sched.h>

#include "capture/capture.h"
#include "capture/profiler.h"
#include "capture/thread.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/dump/module_files.h"
#include "common/unwind/module_path.h"
#include "overrides/override.h"
#include "overrides/privileges.h"
#include "sources/service.h"

static bool pin_dump(void)
{
	if (!profiler_is_on() || !process_is_ours())
		return false;
	/* With descriptors of its own, the service thread finds a flight recorder's files by their paths. */
	bool restart =
		dump.header->flags & SELFPROF_DUMP_FLIGHT && !service_shares_descriptors() && service_stop();

	capture_pin();
	if (restart) {
		service_keep_sharing_descriptors();
		service_start();
		service_release();
	}
	return true;
}

/* The new user's children could not make dumps in root's folder, so they get one of their own inside it. */
static void before_becoming(uid_t user)
{
	char path[DUMP_PATH_MAX];

	if (!profiler_is_on() || user == 0 || user == (uid_t)-1 || sys(geteuid) != 0)
		return;
	pin_dump();
	text_format(path, sizeof path, "%s/uid-%u", dump.folder, user);
	if (settings.follow && sys(mkdirat, AT_FDCWD, path, 0700) == 0)
		sys(fchownat, AT_FDCWD, path, user, -1, AT_SYMLINK_NOFOLLOW);
}

OVERRIDE(int, setuid, (uid_t user))
{
	before_becoming(user);
	return NEXT_OF(setuid)(user);
}

OVERRIDE(int, seteuid, (uid_t effective))
{
	before_becoming(effective);
	return NEXT_OF(seteuid)(effective);
}

OVERRIDE(int, setreuid, (uid_t real, uid_t effective))
{
	before_becoming(effective);
	return NEXT_OF(setreuid)(real, effective);
}

OVERRIDE(int, setresuid, (uid_t real, uid_t effective, uid_t saved))
{
	before_becoming(effective);
	return NEXT_OF(setresuid)(real, effective, saved);
}

static void note_module_files(void *new_root)
{
	module_files_before_chroot();
	module_path_before_chroot(new_root);
}

OVERRIDE(int, chroot, (const char *path))
{
	/* The kernel tells a bad pointer or path from a good one. */
	bool noted = pin_dump() && sys(newfstatat, AT_FDCWD, path, &(struct stat){0}, 0) == 0;

	if (noted) {
		signal_mask before = signals_block_all();

		thread_call_with_room(note_module_files, (void *)path);
		signals_restore(before);
	}
	int result = NEXT_OF(chroot)(path);
	if (noted && result == 0)
		module_path_after_chroot();
	return result;
}

long privileges_call_alone(long number, const long arguments[5])
{
	bool stopped = pin_dump() && service_stop();
	long result =
		arch_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], 0);

	if (stopped) {
		service_start();
		service_release();
	}
	return with_errno(result);
}

OVERRIDE(int, capset, (void *header, const void *data))
{
	return (int)privileges_call_alone(SYS_capset, (long[5]){(long)header, (long)data});
}

OVERRIDE(int, unshare, (int flags))
{
	return (int)privileges_call_alone(SYS_unshare, (long[5]){flags});
}

OVERRIDE(int, setns, (int fd, int type))
{
	return (int)privileges_call_alone(SYS_setns, (long[5]){fd, type});
}
