/* Names what a thread was doing: its state, the system call it was blocked in, and the kind of wait. */
#include "profile/loader.h"
#include <elf.h>
#include <string.h>

/* The calls that a thread can be found blocked in. A dump may come from either architecture. */
static const struct syscall {
	const char *name;
	short x86_64, aarch64; /* -1 where it does not exist */
	enum wait_kind kind;
} syscalls[] = {
	{"futex", 202, 98, WAIT_LOCK},
	{"futex_waitv", 449, 449, WAIT_LOCK},
	{"flock", 73, 32, WAIT_LOCK},
	{"fcntl", 72, 25, WAIT_LOCK},
	{"semop", 65, 193, WAIT_LOCK},
	{"semtimedop", 220, 192, WAIT_LOCK},
	{"nanosleep", 35, 101, WAIT_SLEEP},
	{"clock_nanosleep", 230, 115, WAIT_SLEEP},
	{"pause", 34, -1, WAIT_SLEEP},
	{"rt_sigsuspend", 130, 133, WAIT_SLEEP},
	{"rt_sigtimedwait", 128, 137, WAIT_SLEEP},
	{"sched_yield", 24, 124, WAIT_SLEEP},
	{"wait4", 61, 260, WAIT_CHILD},
	{"waitid", 247, 95, WAIT_CHILD},
	{"vfork", 58, -1, WAIT_CHILD},
	{"fork", 57, -1, WAIT_CHILD},
	{"clone", 56, 220, WAIT_CHILD},
	{"clone3", 435, 435, WAIT_CHILD},
	{"read", 0, 63, WAIT_IO},
	{"write", 1, 64, WAIT_IO},
	{"readv", 19, 65, WAIT_IO},
	{"writev", 20, 66, WAIT_IO},
	{"pread64", 17, 67, WAIT_IO},
	{"pwrite64", 18, 68, WAIT_IO},
	{"preadv", 295, 69, WAIT_IO},
	{"pwritev", 296, 70, WAIT_IO},
	{"preadv2", 327, 286, WAIT_IO},
	{"pwritev2", 328, 287, WAIT_IO},
	{"open", 2, -1, WAIT_IO},
	{"openat", 257, 56, WAIT_IO},
	{"openat2", 437, 437, WAIT_IO},
	{"creat", 85, -1, WAIT_IO},
	{"close", 3, 57, WAIT_IO},
	{"stat", 4, -1, WAIT_IO},
	{"lstat", 6, -1, WAIT_IO},
	{"fstat", 5, 80, WAIT_IO},
	{"newfstatat", 262, 79, WAIT_IO},
	{"statx", 332, 291, WAIT_IO},
	{"statfs", 137, 43, WAIT_IO},
	{"access", 21, -1, WAIT_IO},
	{"faccessat", 269, 48, WAIT_IO},
	{"faccessat2", 439, 439, WAIT_IO},
	{"getdents64", 217, 61, WAIT_IO},
	{"readlink", 89, -1, WAIT_IO},
	{"readlinkat", 267, 78, WAIT_IO},
	{"lseek", 8, 62, WAIT_IO},
	{"ioctl", 16, 29, WAIT_IO},
	{"poll", 7, -1, WAIT_IO},
	{"ppoll", 271, 73, WAIT_IO},
	{"select", 23, -1, WAIT_IO},
	{"pselect6", 270, 72, WAIT_IO},
	{"epoll_wait", 232, -1, WAIT_IO},
	{"epoll_pwait", 281, 22, WAIT_IO},
	{"epoll_pwait2", 441, 441, WAIT_IO},
	{"accept", 43, 202, WAIT_IO},
	{"accept4", 288, 242, WAIT_IO},
	{"connect", 42, 203, WAIT_IO},
	{"sendto", 44, 206, WAIT_IO},
	{"recvfrom", 45, 207, WAIT_IO},
	{"sendmsg", 46, 211, WAIT_IO},
	{"recvmsg", 47, 212, WAIT_IO},
	{"sendmmsg", 307, 269, WAIT_IO},
	{"recvmmsg", 299, 243, WAIT_IO},
	{"sendfile", 40, 71, WAIT_IO},
	{"splice", 275, 76, WAIT_IO},
	{"tee", 276, 77, WAIT_IO},
	{"vmsplice", 278, 75, WAIT_IO},
	{"copy_file_range", 326, 285, WAIT_IO},
	{"fsync", 74, 82, WAIT_IO},
	{"fdatasync", 75, 83, WAIT_IO},
	{"sync", 162, 81, WAIT_IO},
	{"syncfs", 306, 267, WAIT_IO},
	{"sync_file_range", 277, 84, WAIT_IO},
	{"msync", 26, 227, WAIT_IO},
	{"fallocate", 285, 47, WAIT_IO},
	{"truncate", 76, 45, WAIT_IO},
	{"ftruncate", 77, 46, WAIT_IO},
	{"rename", 82, -1, WAIT_IO},
	{"renameat", 264, 38, WAIT_IO},
	{"renameat2", 316, 276, WAIT_IO},
	{"unlink", 87, -1, WAIT_IO},
	{"unlinkat", 263, 35, WAIT_IO},
	{"mkdir", 83, -1, WAIT_IO},
	{"mkdirat", 258, 34, WAIT_IO},
	{"rmdir", 84, -1, WAIT_IO},
	{"readahead", 187, 213, WAIT_IO},
	{"io_submit", 209, 2, WAIT_IO},
	{"io_getevents", 208, 4, WAIT_IO},
	{"io_pgetevents", 333, 292, WAIT_IO},
	{"io_uring_enter", 426, 426, WAIT_IO},
	{"msgsnd", 69, 189, WAIT_IO},
	{"msgrcv", 70, 188, WAIT_IO},
	{"mq_timedsend", 242, 182, WAIT_IO},
	{"mq_timedreceive", 243, 183, WAIT_IO},
	{"restart_syscall", 219, 128, WAIT_OTHER},
	{"mmap", 9, 222, WAIT_OTHER},
	{"munmap", 11, 215, WAIT_OTHER},
	{"mremap", 25, 216, WAIT_OTHER},
	{"mprotect", 10, 226, WAIT_OTHER},
	{"madvise", 28, 233, WAIT_OTHER},
	{"brk", 12, 214, WAIT_OTHER},
	{"mlock", 149, 228, WAIT_OTHER},
	{"execve", 59, 221, WAIT_OTHER},
	{"exit", 60, 93, WAIT_OTHER},
	{"exit_group", 231, 94, WAIT_OTHER},
	{"getrandom", 318, 278, WAIT_OTHER},
	{"membarrier", 324, 283, WAIT_OTHER},
	{"ptrace", 101, 117, WAIT_OTHER},
};

static const struct syscall *find_syscall(uint32_t machine, int number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(syscalls); i++)
		if ((machine == EM_X86_64 && syscalls[i].x86_64 == number) ||
		    (machine == EM_AARCH64 && syscalls[i].aarch64 == number))
			return &syscalls[i];
	return NULL;
}

bool profile_stack_ends_in(const struct profile *profile, uint32_t stack, const char *const *words)
{
	enum { LIBC_DEPTH = 5 };

	for (int i = 0; i < LIBC_DEPTH && stack != PROFILE_NONE; i++, stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		const struct frame *real =
			&profile->frames[location->first_frame + location->frame_count - 1];

		for (const char *const *word = words; *word; word++)
			if (strstr(profile->functions[real->function].name, *word))
				return true;
	}
	return false;
}

static struct activity describe(struct profile *profile, enum selfprof_thread_state state, uint32_t machine,
                                int number)
{
	const struct syscall *call = number >= 0 ? find_syscall(machine, number) : NULL;
	g_autofree char *unnamed = g_strdup_printf("syscall %d", number);
	g_autofree char *marker = NULL;
	struct activity activity = {state, WAIT_NONE, profile_text(profile, ""), 0};

	if (state == SELFPROF_STATE_RUNNABLE)
		activity.kind = WAIT_CPU;
	if (state == SELFPROF_STATE_BLOCKED)
		activity.kind = call ? call->kind : WAIT_OTHER;
	if (number >= 0)
		activity.syscall = profile_text(profile, call ? call->name : unnamed);
	marker = g_strdup_printf("[%s%s%s]", state_name(state), number >= 0 ? ": " : "", activity.syscall);
	activity.location = profile_marker(profile, FUNCTION_STATE, marker);
	return activity;
}

static uint32_t intern(struct profile *profile, struct activity activity)
{
	for (uint32_t i = 0; i < profile->activity_count; i++)
		if (profile->activities[i].location == activity.location &&
		    profile->activities[i].kind == activity.kind)
			return i;
	return ARRAY_ADD(profile->activities, profile->activity_count, activity);
}

/* The reader bounds system call numbers, so there are far fewer activities than a uint16_t holds. */
uint16_t profile_activity(struct profile *profile, const struct dump_sample *sample, uint32_t machine,
                          uint32_t stack)
{
	static const char *const joins[] = {"pthread_join", "pthread_clockjoin", "pthread_timedjoin",
	                                    "thrd_join", NULL};
	enum selfprof_thread_state state = SELFPROF_SAMPLE_STATE(sample->bits);
	unsigned syscall = state == SELFPROF_STATE_BLOCKED ? sample->syscall : 0;
	uint64_t key = index_pair(machine, syscall << 2 | state);
	struct activity activity;
	uint32_t index;

	if (state == SELFPROF_STATE_RUNNING)
		return 0;
	index = index_map_get(profile->index->activities, key);
	if (index == INDEX_MISSING)
		index = index_map_put(profile->index->activities, key,
		                      intern(profile, describe(profile, state, machine, (int)syscall - 1)));

	/* Joining a thread is a futex wait, but not one for a lock. */
	activity = profile->activities[index];
	if (activity.kind != WAIT_LOCK || !profile_stack_ends_in(profile, stack, joins))
		return index;
	activity.kind = WAIT_CHILD;
	return intern(profile, activity);
}

const char *state_name(enum selfprof_thread_state state)
{
	return (const char *const[]){"running", "kernel", "runnable", "blocked"}[state];
}

const char *wait_kind_name(enum wait_kind kind)
{
	return (const char *const[]){"", "cpu", "lock", "io", "sleep", "child", "other"}[kind];
}
