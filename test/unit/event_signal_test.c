/* Overflow signals: limits, owners, and telling which event fired. */
#include "events.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "api/event/internal.h"

static volatile struct {
	int in, hup, fd;
	pid_t tid;
} seen;

static void note(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	seen.in += info->si_code == POLL_IN;
	seen.hup += info->si_code == POLL_HUP;
	seen.fd = info->si_fd;
	seen.tid = gettid();
}

static void forget(void)
{
	seen.in = seen.hup = seen.tid = 0;
	seen.fd = -1;
}

static void work_until_hup(void)
{
	for (int i = 0; i < 2000 && !seen.hup; i++) {
		burn(1);
		cause_faults(4);
	}
}

/* Returns whether limit 3 gave two POLL_IN and a POLL_HUP, three periods apart, at 1 ms and then at 2 ms. */
static bool limit_of_three_holds(struct selfprof_event *event)
{
	for (uint64_t period = 1000000; period <= 2000000; period *= 2) {
		struct selfprof_count count;

		forget();
		if (selfprof_event_set_period(event, period) || selfprof_event_reset(event) ||
		    selfprof_event_refresh(event, 3))
			return false;
		work_until_hup();
		selfprof_event_read(event, &count);
		burn(10);
		if (seen.in != 2 || seen.hup != 1 || count.value < period * 5 / 2 ||
		    selfprof_event_period(event) != period) {
			fprintf(stderr, "%d POLL_IN and %d POLL_HUP in %lu ns\n", seen.in, seen.hup,
			        count.value);
			return false;
		}
	}
	return true;
}

static void limit_3_gives_two_poll_in_and_one_poll_hup_for_both_owners(void **state)
{
	(void)state;
	for (int owner = SELFPROF_OWNER_THREAD; owner <= SELFPROF_OWNER_PROCESS; owner++) {
		SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1000000, .signal = SIGIO, .owner = owner,
		              .handler = note);
		struct selfprof_event *event = must_open("task-clock", &opts);
		struct f_owner_ex actual;

		assert_int_equal(fcntl(selfprof_event_fd(event, 0), F_GETOWN_EX, &actual), 0);
		assert_int_equal(actual.type, owner == SELFPROF_OWNER_THREAD ? F_OWNER_TID : F_OWNER_PID);
		assert_true(limit_of_three_holds(event));
		selfprof_event_close(event);
	}
}

static bool forbid_refresh(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PERF_EVENT_IOC_REFRESH, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof(code) / sizeof(code[0]), code};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void on_linux_6_17_a_clocks_limit_holds_without_the_kernels_help(void **state)
{
	(void)state;
	need_perf();

	pid_t child = fork();

	if (child == 0) {
		SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1000000, .signal = SIGUSR1);
		struct selfprof_event *event = selfprof_event_open("task-clock", &opts);

		limit_assume_release("6.17.1");
		CHILD_CHECK(event && forbid_refresh());
		signal(SIGUSR1, SIG_DFL);
		CHILD_CHECK(selfprof_event_refresh(event, 3) == -EOPNOTSUPP &&
		            strstr(selfprof_event_error(), "6.17"));
		sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO}, NULL);
		CHILD_CHECK(limit_of_three_holds(event));
		forget();
		CHILD_CHECK(selfprof_event_enable(event) == 0);
		burn(40);
		CHILD_CHECK(seen.in > 3 && seen.hup == 0);
		_exit(0);
	}
	assert_int_equal(status_of(child), 0);
}

static void of_four_events_on_one_signal_the_handler_names_the_armed_one(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .signal = SIGRTMIN + 2, .handler = note);
	struct selfprof_event_list *list =
		must_open_list("task-clock,cpu-clock,page-faults,minor-faults", &opts);

	(void)state;
	assert_int_equal(selfprof_event_list_count(list), 4);
	for (size_t armed = 0; armed < 4; armed++) {
		forget();
		assert_int_equal(selfprof_event_refresh(selfprof_event_list_at(list, armed), 1), 0);
		work_until_hup();
		assert_true(seen.hup == 1 && seen.in == 0);
		assert_ptr_equal(selfprof_event_list_find_fd(list, seen.fd),
		                 selfprof_event_list_at(list, armed));
		for (size_t i = 0; i < 4; i++)
			assert_int_equal(selfprof_event_has_fd(selfprof_event_list_at(list, i), seen.fd),
			                 i == armed);
	}
	assert_null(selfprof_event_list_at(list, 4));
	assert_null(selfprof_event_list_find_fd(list, -1));
	selfprof_event_list_close(list);
}

static void descriptor_0_is_an_events_only_when_it_is(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1, .signal = SIGIO, .handler = note);
	struct selfprof_event *other = must_open("page-faults", &opts);
	int input = dup(0);

	(void)state;
	close(0);

	struct selfprof_event *event = must_open("page-faults", &opts);

	forget();
	selfprof_event_refresh(event, 1);
	work_until_hup();
	assert_int_equal(seen.fd, 0);
	assert_true(selfprof_event_has_fd(event, 0));
	assert_false(selfprof_event_has_fd(other, 0));
	selfprof_event_close(event);
	selfprof_event_close(other);
	assert_int_equal(dup2(input, 0), 0);
	close(input);
}

static void each_monitored_thread_gets_its_own_signal(void **state)
{
	struct worker workers[2];
	pid_t tids[] = {worker_start(&workers[0], 50), worker_start(&workers[1], 50)}, tid;
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 10, .signal = SIGIO, .handler = note,
	              .threads = tids, .thread_count = 2);
	struct selfprof_event *event = must_open("page-faults", &opts);

	(void)state;
	assert_int_equal(selfprof_event_refresh(event, 2), 0);
	for (int i = 0; i < 2; i++) {
		forget();
		worker_finish(&workers[i]);
		assert_true(seen.in == 1 && seen.hup == 1 && seen.tid == tids[i]);
		assert_int_equal(selfprof_event_locate_fd(event, seen.fd, &tid, NULL), 0);
		assert_int_equal(tid, tids[i]);
	}
	selfprof_event_close(event);
}

static void each_cpu_is_armed_and_named_alone(void **state)
{
	int cpus[2], cpu;

	(void)state;
	need_two_cpus(cpus);

	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 10, .signal = SIGIO, .handler = note, .cpus = cpus,
	              .cpu_count = 2);
	struct selfprof_event *event = must_open("page-faults", &opts);

	for (int armed = 0; armed < 2; armed++) {
		forget();
		assert_int_equal(selfprof_event_refresh_cpu(event, cpus[armed], 1), 0);
		on_cpu(cpus[!armed], cause_faults, 50);
		assert_true(!seen.hup || seen.fd == selfprof_event_fd(event, armed));
		on_cpu(cpus[armed], cause_faults, 50);
		assert_true(seen.hup == 1 && seen.in == 0 && selfprof_event_has_fd(event, seen.fd));
		assert_int_equal(selfprof_event_locate_fd(event, seen.fd, NULL, &cpu), 0);
		assert_int_equal(cpu, cpus[armed]);
	}
	assert_int_equal(selfprof_event_refresh_fd(event, seen.fd, 1), 0);
	on_cpu(cpus[0], cause_faults, 50);
	on_cpu(cpus[1], cause_faults, 50);
	assert_int_equal(seen.hup, 2);
	assert_int_equal(selfprof_event_refresh_fd(event, 1, 1), -EBADF);
	selfprof_event_close(event);
}

static void closing_stops_the_signals_though_a_child_holds_a_copy(void **state)
{
	SELFPROF_OPTS(selfprof_event_opts, opts, .period = 1, .signal = SIGIO, .handler = note);
	struct selfprof_event *event = must_open("page-faults", &opts);

	(void)state;
	selfprof_event_enable(event);

	pid_t closer = fork();

	if (closer == 0) {
		selfprof_event_close(event);
		_exit(0);
	}
	assert_int_equal(status_of(closer), 0);

	pid_t holder = fork();

	if (holder == 0)
		_exit((int)sleep(60));
	forget();
	cause_faults(10);
	assert_true(seen.in >= 10);
	selfprof_event_close(event);
	forget();
	cause_faults(10);
	kill(holder, SIGKILL);
	status_of(holder);
	assert_int_equal(seen.in, 0);
}

UNIT_MAIN(cmocka_unit_test(limit_3_gives_two_poll_in_and_one_poll_hup_for_both_owners),
          cmocka_unit_test(on_linux_6_17_a_clocks_limit_holds_without_the_kernels_help),
          cmocka_unit_test(of_four_events_on_one_signal_the_handler_names_the_armed_one),
          cmocka_unit_test(descriptor_0_is_an_events_only_when_it_is),
          cmocka_unit_test(each_monitored_thread_gets_its_own_signal),
          cmocka_unit_test(each_cpu_is_armed_and_named_alone),
          cmocka_unit_test(closing_stops_the_signals_though_a_child_holds_a_copy))
