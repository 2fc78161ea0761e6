/* Runs `selfprof seal` where the host cannot see it. A child that execs signals its parent when it ends,
 * and adds to its CPU time, so a go-between that does neither is the command's parent.
 * docs/symbols.md says when the host waits for the command, and why. */
#include "lifecycle/sealing.h"

#include <elf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/profiler.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/dump/file.h"
#include "common/dump/module_files.h"
#include "common/dump/room.h"
#include "lifecycle/parking.h"
#include "lifecycle/run.h"
#include "signals/masks.h"
#include "signals/next.h"

#define STACK_SIZE (16 << 10)
/* A seal that hangs, as on a dead file server, must not keep the host from ending. */
#define PATIENCE_SECONDS 120
#define BRIEF_WAIT (100 * MILLISECOND)
#define MOST_LATE_SIGNALS 100000
#define MOST_SEGMENTS 16
#define MOST_DESCRIPTORS_TRIED 4096

enum sealing_wait { WAIT_NOT, WAIT_BRIEFLY, WAIT_TO_THE_END };

BULKY static char command[1024 + 64], formats[128], loader[256];
BULKY static char stacks[2][STACK_SIZE];

static pid_t clone_until_gone(int (*function)(void *), char *stack, int exit_signal, enum sealing_wait *wait)
{
	return NEXT(clone)(function, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | exit_signal, wait);
}

static void await(pid_t child)
{
	while (child > 0 && sys(wait4, child, NULL, __WALL, NULL) == -EINTR) {
	}
}

static bool find_loader(void)
{
	int fd = sys_open(command, O_RDONLY, 0);
	Elf64_Ehdr header = {0};
	Elf64_Phdr segment = {0};

	if (sys(pread64, fd, &header, sizeof header, 0) < 0 || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	for (unsigned i = 0; i < least(header.e_phnum, MOST_SEGMENTS) && segment.p_type != PT_INTERP; i++)
		sys(pread64, fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment);
	return segment.p_type == PT_INTERP &&
	       sys(pread64, fd, loader, sizeof loader - 1, segment.p_offset) > 0;
}

static int become_command(void *wait)
{
	const char *arguments[] = {loader, command, "seal", "--at-exit", dump.folder, NULL},
		   *environment[] = {formats, NULL};
	struct itimerval patience = {.it_value.tv_sec = PATIENCE_SECONDS};

	/* The host's handlers must not run here, in its memory. */
	for (int signal = 1; signal <= 64; signal++)
		sys(rt_sigaction, signal, &(struct kernel_action){.handler = SIG_DFL}, NULL,
		    sizeof(signal_mask));
	/* The host's end may hang up its terminal, or have its group killed or its file system unmounted. */
	if (*(enum sealing_wait *)wait != WAIT_TO_THE_END) {
		sys(setsid);
		if (dump.folder[0] == '/' && command[0] == '/')
			sys(chdir, "/");
	}
	sys(prctl, PR_SET_TSC, PR_TSC_ENABLE); /* the loader reads it, and the host may have forbidden that */
	sys(setitimer, ITIMER_REAL, &patience, NULL);
	signals_restore(0);
	/* A file that is being executed cannot be written, so an installation just after the host's end would
	 * fail. Started through its loader, the command can be overwritten, which at worst crashes it. */
	if (*(enum sealing_wait *)wait != WAIT_TO_THE_END && find_loader()) {
		sys(prlimit64, 0, RLIMIT_CORE, &(struct rlimit){0}, NULL);
		sys(execve, loader, arguments, environment);
	}
	sys(execve, command, arguments + 1, environment);
	return 127;
}

/* The sealer must not keep open a pipe, a listening socket or a locked file of the host's. */
static void drop_descriptors(bool keep_errors)
{
	if (sys(close_range, STDERR_FILENO + 1, ~0u, 0) < 0)
		for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS_TRIED; fd++)
			sys(close, fd);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fd != STDERR_FILENO || !keep_errors) {
			sys(close, fd);
			sys(openat, AT_FDCWD, "/dev/null", O_RDWR);
		}
	}
}

/* Readers wait for this lock, and the files may be rebuilt before the sealer has reached them. */
static void prepare_to_outlive(void)
{
	struct flock lock = {.l_type = F_RDLCK, .l_start = SELFPROF_SEALING_BYTE, .l_len = 1};
	long folder = sys(openat, AT_FDCWD, dump.folder, O_RDONLY | O_DIRECTORY);

	sys(fcntl, folder, F_OFD_SETLK, &lock);
	module_files_leave_open();
}

static int go_between(void *argument)
{
	enum sealing_wait wait = *(enum sealing_wait *)argument;
	int life[2] = {-1, -1}; /* a pipe that ends when the command does */

	sys(rt_sigaction, SIGCHLD, &(struct kernel_action){.handler = SIG_IGN}, NULL, sizeof(signal_mask));
	drop_descriptors(wait == WAIT_TO_THE_END && log_is_heard(LOG_WARN));
	if (wait == WAIT_BRIEFLY)
		sys(pipe2, life, 0);
	if (wait != WAIT_TO_THE_END)
		prepare_to_outlive();
	pid_t child = clone_until_gone(become_command, stacks[1], SIGCHLD, &wait);
	if (life[0] >= 0) {
		struct timespec limit = to_timespec(BRIEF_WAIT);

		sys(close, life[1]);
		if (sys(ppoll, &(struct pollfd){.fd = life[0]}, 1, &limit, NULL, sizeof(signal_mask)) == 1)
			wait = WAIT_TO_THE_END;
	}
	if (wait == WAIT_TO_THE_END)
		await(child);
	return 0;
}

/* A container or a service ends with its first process, or with the one that that waits for. A subreaper
 * would be handed the sealer as its own child. A small disk is a job's scratch space, and is unmounted next.
 */
static bool could_not_outlive(void)
{
	int subreaper = 0;

	sys(prctl, PR_GET_CHILD_SUBREAPER, &subreaper);
	return process.pid == 1 || sys(getppid) <= 1 || subreaper || disk_is_small(dump.folder);
}

/* Bare, the process would have been gone before these came. Now a timer's would end it with its output
 * unwritten, and a handler would meet what the destructors have left. Ctrl-C is meant for the wait itself. */
static void drop_late_signals(void)
{
	signal_mask late = ~(signal_bit(SIGINT) | LIBC_SIGNALS);

	for (int i = 0; i < MOST_LATE_SIGNALS; i++)
		if (sys(rt_sigtimedwait, &late, NULL, &(struct timespec){0}, sizeof late) < 0)
			break;
}

static bool run_command(void)
{
	bool threads = parking_is_needed();
	enum sealing_wait wait = settings.formats || could_not_outlive() ? WAIT_TO_THE_END
	                         : threads                               ? WAIT_NOT
	                                                                 : WAIT_BRIEFLY;

	if (threads)
		parking_begin();
	pid_t child = clone_until_gone(go_between, stacks[0], 0, &wait);
	await(child);
	drop_late_signals();
	if (threads)
		parking_end();
	return child > 0;
}

static bool find_command(void)
{
	const char *const folders[] = {".", SELFPROF_BIN_FROM_LIB};

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		text_format(command, sizeof command, "%.*s%s/selfprof",
		            (int)(text_base_name(run.library) - run.library), run.library, folders[i]);
		if (sys(faccessat, AT_FDCWD, command, X_OK) == 0)
			return true;
	}
	return false;
}

void sealing_run(void)
{
	size_t length = text_format(formats, sizeof formats, "SELFPROF_FORMAT=");

	settings_list_choices("FORMAT", settings.formats, formats + length, sizeof formats - length);
	if (!profiler.has_own_filter && find_command() && run_command())
		return;
	log_line(settings.formats ? LOG_WARN : LOG_INFO,
	         "cannot run the selfprof command from here; use `selfprof seal` and `selfprof export` on %s",
	         dump.folder);
}
