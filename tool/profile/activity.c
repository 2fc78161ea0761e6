/* Names what a thread was doing: its state, the system call it was blocked in, and the kind of wait. */
#include "profile/loading.h"
#include "profile/scripts.h"
#include "profile/syscall_table.h"
#include "profile/wait_words.h"
#include <elf.h>
#include <string.h>

/* What a thread that is blocked in a call waits for. Any other call is WAIT_OTHER. */
static const struct {
	enum wait_kind kind;
	enum io_medium medium;
	const char *calls;
} call_kinds[] = {
	{WAIT_LOCK, IO_ANY, "futex futex_waitv flock fcntl semop semtimedop"},
	{WAIT_SLEEP, IO_ANY, "nanosleep clock_nanosleep pause rt_sigsuspend rt_sigtimedwait sched_yield"},
	{WAIT_CHILD, IO_ANY, "wait4 waitid vfork fork clone clone3"},
	{WAIT_EVENT, IO_ANY, "poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2"},
	{WAIT_IO, IO_NETWORK, "accept accept4 connect sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg"},
	{WAIT_IO, IO_DISK,
         "pread64 pwrite64 preadv pwritev stat lstat fstat newfstatat statx statfs access faccessat "
         "faccessat2 getdents64 readlink readlinkat lseek copy_file_range fsync fdatasync sync syncfs "
         "sync_file_range msync fallocate truncate ftruncate rename renameat renameat2 unlink unlinkat "
         "mkdir mkdirat rmdir readahead"},
	{WAIT_IO, IO_ANY,
         "read write readv writev preadv2 pwritev2 open openat openat2 creat close ioctl sendfile splice tee "
         "vmsplice io_submit io_getevents io_pgetevents io_uring_enter msgsnd msgrcv mq_timedsend "
         "mq_timedreceive"},
};

static void classify(struct activity *activity, const char *call)
{
	activity->kind = WAIT_OTHER;
	for (size_t i = 0; call && i < G_N_ELEMENTS(call_kinds); i++) {
		g_auto(GStrv) calls = g_strsplit(call_kinds[i].calls, " ", -1);

		if (g_strv_contains((const char *const *)calls, call)) {
			activity->kind = call_kinds[i].kind;
			activity->medium = call_kinds[i].medium;
		}
	}
}

static const char *syscall_name(uint32_t machine, int number)
{
	for (const struct syscall_numbers *call = syscall_table; call->name; call++)
		if ((machine == EM_X86_64 && call->x86_64 == number) ||
		    (machine == EM_AARCH64 && call->aarch64 == number))
			return call->name;
	return NULL;
}

bool profile_stack_ends_in(const struct profile *profile, uint32_t stack, const char *const *words)
{
	enum { LIBC_DEPTH = 5 };

	for (int i = 0; i < LIBC_DEPTH && stack != PROFILE_NONE; i++, stack = profile->stacks[stack].caller) {
		const struct location *location = &profile->locations[profile->stacks[stack].location];
		uint32_t real = profile_outer_function(profile, location);

		for (const char *const *word = words; *word; word++)
			if (strstr(profile->functions[real].name, *word))
				return true;
	}
	return false;
}

static struct activity describe(struct profile *profile, enum selfprof_thread_state state, uint32_t machine,
                                int number)
{
	const char *call = number >= 0 ? syscall_name(machine, number) : NULL;
	g_autofree char *unnamed = g_strdup_printf("syscall %d", number);
	g_autofree char *marker = NULL;
	struct activity activity = {state, WAIT_NONE, profile_text(profile, ""), 0, IO_ANY};

	if (state == SELFPROF_STATE_RUNNABLE)
		activity.kind = WAIT_CPU;
	if (state == SELFPROF_STATE_BLOCKED)
		classify(&activity, call);
	if (number >= 0)
		activity.syscall = profile_text(profile, call ? call : unnamed);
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

/* Joining a thread is a futex wait, but not one for a lock; and a lock can be built on epoll. */
static uint32_t refine(struct profile *profile, uint32_t index, uint32_t stack)
{
	static const char *const joins[] = {"pthread_join", "pthread_clockjoin", "pthread_timedjoin",
	                                    "thrd_join", NULL};
	struct activity activity = profile->activities[index];

	if (activity.kind == WAIT_LOCK && (profile_stack_ends_in(profile, stack, joins) ||
	                                   script_wait_of(profile, &activity, stack) == SCRIPT_JOINS))
		activity.kind = WAIT_CHILD;
	else if (activity.kind == WAIT_EVENT && stack_takes_lock(profile, stack))
		activity.kind = WAIT_LOCK;
	return intern(profile, activity);
}

static uint32_t gil_activity(struct profile *profile)
{
	const uint64_t key = index_pair(0, INT32_MAX); /* which no system call has */
	uint32_t index = index_map_get(profile->index->activities, key);

	if (index != INDEX_MISSING)
		return index;
	const struct activity activity = {SELFPROF_STATE_BLOCKED, WAIT_GIL, profile_text(profile, "futex"),
	                                  profile_marker(profile, FUNCTION_STATE, "[blocked: GIL]"), IO_ANY};
	return index_map_put(profile->index->activities, key, intern(profile, activity));
}

/* The reader bounds system call numbers, so there are far fewer activities than a uint16_t holds. */
uint16_t profile_activity(struct profile *profile, const struct dump_sample *sample, uint32_t machine,
                          uint32_t stack)
{
	enum selfprof_thread_state state = SELFPROF_SAMPLE_STATE(sample->bits);
	unsigned syscall = state == SELFPROF_STATE_BLOCKED ? sample->syscall : 0;
	uint64_t key = index_pair(machine, syscall << 2 | state);
	uint32_t index, refined;

	if (state == SELFPROF_STATE_RUNNING)
		return 0;
	if (state == SELFPROF_STATE_BLOCKED && sample->bits & SELFPROF_SAMPLE_GIL)
		return gil_activity(profile);
	index = index_map_get(profile->index->activities, key);
	if (index == INDEX_MISSING)
		index = index_map_put(profile->index->activities, key,
		                      intern(profile, describe(profile, state, machine, (int)syscall - 1)));
	if (profile->activities[index].kind != WAIT_LOCK && profile->activities[index].kind != WAIT_EVENT)
		return index;

	/* The top bit keeps these keys apart from those above. */
	key = index_pair(stack, UINT32_C(1) << 31 | index);
	refined = index_map_get(profile->index->activities, key);
	return refined != INDEX_MISSING
	               ? refined
	               : index_map_put(profile->index->activities, key, refine(profile, index, stack));
}

const char *state_name(enum selfprof_thread_state state)
{
	return (const char *const[]){"running", "kernel", "runnable", "blocked"}[state];
}

const char *wait_kind_name(enum wait_kind kind)
{
	return (const char *const[]){
		"", "cpu", "lock", "io", "sleep", "child", "other", "event", "gil"}[kind];
}

const char *io_medium_name(enum io_medium medium)
{
	return (const char *const[]){"", "disk", "network"}[medium];
}
