/* Opening events, counting with them, and failing well. */
#include "events.h"

#include <linux/filter.h>
#include <linux/hw_breakpoint.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "api/event/internal.h"
#include "common/event/kinds.h"

/* The test's own code and stack fault too. */
#define assert_faults(count, caused) assert_in_range(count, caused, (caused) + 80)

static void expect_refusal(const char *name, const struct selfprof_event_opts *opts, int error,
                           const char *words)
{
	errno = 0;
	assert_null(selfprof_event_open(name, opts));
	assert_int_equal(errno, error);
	if (!strstr(selfprof_event_error(), words))
		fail_msg("\"%s\" lacks \"%s\"", selfprof_event_error(), words);
}

static void an_event_counts_only_while_enabled_and_resets(void **state)
{
	struct selfprof_event *event = must_open("page-faults", NULL);

	(void)state;
	cause_faults(100);
	assert_int_equal(count_of(event).value, 0);
	assert_int_equal(selfprof_event_enable(event), 0);
	cause_faults(1000);
	assert_int_equal(selfprof_event_disable(event), 0);
	cause_faults(100);

	struct selfprof_count count = count_of(event);

	assert_faults(count.value, 1000);
	assert_true(count.scaled == count.value && count.time_running > 0 &&
	            count.time_enabled == count.time_running);
	assert_int_equal(selfprof_event_reset(event), 0);
	count = count_of(event);
	assert_true(count.value == 0 && count.time_enabled == 0);
	assert_null(selfprof_event_ring(event));
	assert_int_equal(selfprof_event_refresh(event, 1), -EINVAL);
	assert_int_equal(selfprof_event_set_period(event, 1), -EINVAL);
	selfprof_event_close(event);
}

static void a_watchpoint_on_1000_writes_counts_1000(void **state)
{
	static volatile uint64_t watched;
	char name[64];

	(void)state;
	snprintf(name, sizeof(name), "mem:%p/8:w", (void *)&watched);
	need_from_kernel("watchpoint",
	                 (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
	                                          .bp_type = HW_BREAKPOINT_W,
	                                          .bp_addr = (uintptr_t)&watched,
	                                          .bp_len = HW_BREAKPOINT_LEN_8},
	                 -1);

	struct selfprof_event *event = must_open(name, NULL);

	selfprof_event_enable(event);
	for (int i = 0; i < 1000; i++)
		watched = watched + 1;
	assert_int_equal(count_of(event).value, 1000);
	selfprof_event_close(event);
}

static void a_hardware_counter_counts_a_known_loop(void **state)
{
	struct perf_event_attr counter = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS};

	(void)state;
	need_from_kernel("hardware counter", counter, -1);

	struct selfprof_event *event = must_open("instructions", NULL);

	selfprof_event_enable(event);
	for (int i = 0; i < 100000000; i++)
		__asm__ volatile("");
	assert_in_range(count_of(event).scaled, 10000000, 3000000000);
	selfprof_event_close(event);
}

static void a_count_that_took_turns_is_scaled(void **state)
{
	(void)state;
	assert_int_equal(count_scale(1000, 400, 100), 4000);
	assert_int_equal(count_scale(1000, 300, 200), 1500);
	assert_int_equal(count_scale(UINT64_MAX - 1, 7, 7), UINT64_MAX - 1);
	assert_int_equal(count_scale(1ULL << 50, 1ULL << 45, 1ULL << 44), 1ULL << 51);
	assert_int_equal(count_scale(1ULL << 63, 9, 1), UINT64_MAX);
	assert_int_equal(count_scale(0, 5, 0), 0);
}

static void the_period_read_back_is_the_one_in_force(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .frequency = 250);
	struct selfprof_event *event = must_open("task-clock", &opts);

	(void)state;
	assert_int_equal(selfprof_event_period(event), 4000000);
	assert_int_equal(selfprof_event_set_period(event, (1ULL << 40) + 1), 0);
	assert_int_equal(selfprof_event_set_period(event, 0), -EINVAL);
	assert_int_equal(selfprof_event_set_period(event, 1ULL << 63), -EINVAL);
	assert_int_equal(selfprof_event_period(event), (1ULL << 40) + 1);
	assert_int_equal(selfprof_event_set_period(event, 5), 0);
	assert_int_equal(selfprof_event_period(event), 10000);
	selfprof_event_close(event);

	event = must_open("page-faults/period=5/", &opts);
	assert_int_equal(selfprof_event_period(event), 5);
	selfprof_event_close(event);
	event = must_open("page-faults", &opts);
	assert_int_equal(selfprof_event_period(event), 0);
	assert_int_equal(selfprof_event_set_period(event, 5), -EINVAL);
	selfprof_event_close(event);
}

static void cpus_are_controlled_and_read_alone(void **state)
{
	struct selfprof_count count;
	int cpus[2];

	(void)state;
	need_two_cpus(cpus);

	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 100, .cpus = cpus, .cpu_count = 2);
	struct selfprof_event *event = must_open("page-faults", &opts);

	assert_int_equal(selfprof_event_set_period_cpu(event, cpus[1], 7), 0);
	assert_true(selfprof_event_period_cpu(event, cpus[0]) == 100 &&
	            selfprof_event_period_cpu(event, cpus[1]) == 7);
	assert_int_equal(selfprof_event_period(event), 0);
	assert_int_equal(selfprof_event_enable_cpu(event, cpus[0]), 0);
	on_cpu(cpus[0], cause_faults, 300);
	on_cpu(cpus[1], cause_faults, 200);
	assert_int_equal(selfprof_event_enable_cpu(event, cpus[1]), 0);
	assert_int_equal(selfprof_event_disable_cpu(event, cpus[0]), 0);
	on_cpu(cpus[1], cause_faults, 1000);
	on_cpu(cpus[0], cause_faults, 200);
	assert_int_equal(selfprof_event_read_cpu(event, cpus[0], &count), 0);
	assert_faults(count.value, 300);
	assert_faults(count_of(event).scaled, 1300);
	assert_int_equal(selfprof_event_reset_cpu(event, cpus[0]), 0);
	assert_faults(count_of(event).value, 1000);
	assert_int_equal(selfprof_event_enable_cpu(event, 99999), -ENODEV);
	assert_int_equal(selfprof_event_read_cpu(event, 99999, &count), -ENODEV);
	selfprof_event_close(event);
}

static void a_process_is_all_its_threads_and_inheriting_adds_later_ones(void **state)
{
	(void)state;
	for (int inherit = 0; inherit < 2; inherit++) {
		struct worker early, late;
		pid_t self = 0, tid = worker_start(&early, 1000);
		SELFPROF_OPTS(selfprof_event_opts, opts, .flags = inherit ? SELFPROF_EVENT_INHERIT : 0,
		              .threads = &tid, .thread_count = 1, .processes = &self, .process_count = 1);
		struct selfprof_event *event = must_open("page-faults", &opts);

		assert_int_equal(selfprof_event_fd_count(event), 2);
		selfprof_event_enable(event);
		worker_start(&late, 4000);
		worker_finish(&early);
		worker_finish(&late);
		cause_faults(2000);
		assert_in_range(count_of(event).value, inherit ? 7000 : 3000, inherit ? 7900 : 3900);
		selfprof_event_disable(event);
		selfprof_event_reset(event);
		assert_int_equal(count_of(event).value, 0);
		selfprof_event_close(event);
	}
}

static void a_whole_cpu_counts_other_tasks_too(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .flags = SELFPROF_EVENT_WHOLE_CPU);
	struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS};
	struct worker worker;

	(void)state;
	need_from_kernel("event on a whole CPU", faults, sched_getcpu());

	struct selfprof_event *event = must_open("page-faults", &opts);

	assert_int_equal(selfprof_event_fd_count(event), sysconf(_SC_NPROCESSORS_ONLN));
	selfprof_event_enable(event);
	worker_start(&worker, 5000);
	worker_finish(&worker);
	assert_true(count_of(event).value >= 5000);
	selfprof_event_close(event);
}

static void a_groups_members_run_with_their_leader(void **state)
{
	struct selfprof_event_list *list = must_open_list("{page-faults,minor-faults},page-faults", NULL);
	struct selfprof_event *leader = selfprof_event_list_at(list, 0);
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
	                               .size = sizeof(attr),
	                               .config = PERF_COUNT_SW_PAGE_FAULTS,
	                               .exclude_kernel = 1};
	SELFPROF_OPTS(selfprof_event_opts, opts, .group = leader);
	struct selfprof_event *member = selfprof_event_open_attr(&attr, &opts);

	(void)state;
	assert_non_null(member);
	assert_string_equal(selfprof_event_name(member), "type=1,config=0x2");
	cause_faults(100);
	selfprof_event_enable(leader);
	cause_faults(500);
	selfprof_event_disable(leader);
	cause_faults(100);
	assert_faults(count_of(leader).value, 500);
	assert_int_equal(count_of(member).value, count_of(leader).value);
	assert_faults(count_of(selfprof_event_list_at(list, 1)).value, 500);
	assert_int_equal(count_of(selfprof_event_list_at(list, 2)).value, 0);

	assert_int_equal(selfprof_event_list_reset(list) | selfprof_event_list_enable(list), 0);
	cause_faults(200);
	assert_int_equal(selfprof_event_list_disable(list), 0);
	cause_faults(100);
	for (size_t i = 0; i < 3; i++)
		assert_faults(count_of(selfprof_event_list_at(list, i)).value, 200);
	selfprof_event_close(member);
	selfprof_event_list_close(list);
}

static void the_descriptor_is_gone_after_exec_unless_asked_to_stay(void **state)
{
	(void)state;
	for (int stay = 0; stay < 2; stay++) {
		SELFPROF_OPTS(selfprof_event_opts, opts, .flags = stay ? SELFPROF_EVENT_KEEP_ON_EXEC : 0);
		struct selfprof_event *event = must_open("task-clock", &opts);
		char path[32];

		snprintf(path, sizeof(path), "/proc/self/fd/%d", selfprof_event_fd(event, 0));

		pid_t child = fork();

		if (child == 0)
			_exit(execlp("test", "test", "-L", path, NULL));
		assert_int_equal(status_of(child), stay ? 0 : 1 << 8);
		selfprof_event_close(event);
	}
}

static void options_of_another_size_are_read_safely(void **state)
{
	struct {
		struct selfprof_event_opts opts;
		uint64_t future;
	} newer = {.opts = {.sz = sizeof(newer), .period = 77}};
	struct selfprof_event_opts older;

	(void)state;
	memset(&older, 0xff, sizeof(older));
	older.sz = offsetof(struct selfprof_event_opts, signal);
	older.period = 77;
	for (int i = 0; i < 2; i++) {
		struct selfprof_event *event = must_open("page-faults", i ? &older : &newer.opts);

		assert_int_equal(selfprof_event_period(event), 77);
		selfprof_event_close(event);
	}
	newer.future = 1ULL << 63;
	expect_refusal("page-faults", &newer.opts, EINVAL, "does not know");
	older.sz = 0;
	expect_refusal("page-faults", &older, EINVAL, "SELFPROF_OPTS");
}

#define OPTS(...) (&(struct selfprof_event_opts){.sz = sizeof(struct selfprof_event_opts), __VA_ARGS__})

static void ignore(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
}

static void a_failed_open_says_why_and_leaks_nothing(void **state)
{
	int before = count_descriptors();
	struct sigaction action;
	struct rlimit limit;

	(void)state;
	need_perf();
	expect_refusal("task-clok", NULL, ENOENT, "task-clock");
	expect_refusal(NULL, NULL, EINVAL, "no event");
	expect_refusal("wall", NULL, EINVAL, "not a kernel event");
	expect_refusal("cs,faults", NULL, EINVAL, "selfprof_event_list_open");
	expect_refusal("faults", OPTS(.signal = SIGKILL), EINVAL, "opts.signal");
	expect_refusal("faults", OPTS(.signal = 32, .handler = ignore, .ring_size = 1), EINVAL, "reserved");
	expect_refusal("faults", OPTS(.handler = ignore), EINVAL, "opts.signal");
	expect_refusal("faults", OPTS(.owner = 2), EINVAL, "opts.owner");
	expect_refusal("faults", OPTS(.flags = 1ULL << 40), EINVAL, "opts.flags");
	expect_refusal("faults", OPTS(.thread_count = 1), EINVAL, "opts.threads");
	expect_refusal("faults", OPTS(.cpus = (int[]){60000}, .cpu_count = 1), ENODEV, "CPU 60000");
	expect_refusal("faults", OPTS(.threads = (pid_t[]){0, INT32_MAX}, .thread_count = 2), ESRCH,
	               "does not exist");
	expect_refusal("faults", OPTS(.processes = (pid_t[]){INT32_MAX}, .process_count = 1), ESRCH,
	               "does not exist");
	assert_null(selfprof_event_open_attr(NULL, NULL));
	if (!pmu_has_core())
		expect_refusal("cycles", NULL, ENOENT, "no PMU on this machine");

	int lowest = dup(1);

	close(lowest);
	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest + 2, limit.rlim_max});
	assert_null(selfprof_event_list_open("faults,{faults/overwrite/,faults}",
	                                     OPTS(.signal = SIGUSR2, .handler = ignore, .ring_size = 1)));
	assert_int_equal(errno, EMFILE);
	setrlimit(RLIMIT_NOFILE, &limit);
	assert_non_null(strstr(selfprof_event_error(), "ulimit -n"));

	assert_int_equal(count_descriptors(), before);
	assert_int_equal(count_ring_mappings(), 0);
	sigaction(SIGUSR2, NULL, &action);
	assert_true(action.sa_sigaction != ignore);
}

static void a_seccomp_filter_is_named_as_the_cause(void **state)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	(void)state;
	need_perf();

	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		CHILD_CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
		CHILD_CHECK(!selfprof_event_open("task-clock", NULL) && errno == EPERM &&
		            strstr(selfprof_event_error(), "seccomp"));
		_exit(0);
	}
	assert_int_equal(status_of(child), 0);
}

static void perf_event_paranoid_is_named_as_the_cause(void **state)
{
	FILE *setting = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
	int level = setting ? fgetc(setting) : 0;

	(void)state;
	if (setting)
		fclose(setting);
	need_perf();
	if (level != '2')
		SKIP("perf_event_paranoid is not 2");

	pid_t child = fork();

	if (child == 0) {
		CHILD_CHECK(getuid() != 0 || setuid(65534) == 0);
		prctl(PR_SET_DUMPABLE, 1);
		CHILD_CHECK(selfprof_event_open("task-clock", NULL));
		CHILD_CHECK(!selfprof_event_open("task-clock:uk", NULL) && errno == EACCES);
		CHILD_CHECK(strstr(selfprof_event_error(), "perf_event_paranoid is 2") &&
		            strstr(selfprof_event_error(), ":u"));
		CHILD_CHECK(!selfprof_event_open("task-clock", OPTS(.flags = SELFPROF_EVENT_WHOLE_CPU)) &&
		            strstr(selfprof_event_error(), "whole CPU"));
		_exit(0);
	}
	assert_int_equal(status_of(child), 0);
}

UNIT_MAIN(cmocka_unit_test(an_event_counts_only_while_enabled_and_resets),
          cmocka_unit_test(a_watchpoint_on_1000_writes_counts_1000),
          cmocka_unit_test(a_hardware_counter_counts_a_known_loop),
          cmocka_unit_test(a_count_that_took_turns_is_scaled),
          cmocka_unit_test(the_period_read_back_is_the_one_in_force),
          cmocka_unit_test(cpus_are_controlled_and_read_alone),
          cmocka_unit_test(a_process_is_all_its_threads_and_inheriting_adds_later_ones),
          cmocka_unit_test(a_whole_cpu_counts_other_tasks_too),
          cmocka_unit_test(a_groups_members_run_with_their_leader),
          cmocka_unit_test(the_descriptor_is_gone_after_exec_unless_asked_to_stay),
          cmocka_unit_test(options_of_another_size_are_read_safely),
          cmocka_unit_test(a_failed_open_says_why_and_leaks_nothing),
          cmocka_unit_test(a_seccomp_filter_is_named_as_the_cause),
          cmocka_unit_test(perf_event_paranoid_is_named_as_the_cause))
