/* Event names: what each spelling encodes, and what a wrong one is told. */
#include "unit.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#include "common/event/kinds.h"
#include "common/event/perf.h"
#include "fake_sys.h"

static char why[512];
static struct event_spec specs[8];

static int parse(const char *text)
{
	why[0] = '\0';
	return event_names_parse(text, specs, 8, why, sizeof(why));
}

static const struct perf_event_attr *expect(const char *text, const char *name, uint32_t type,
                                            uint64_t config)
{
	if (parse(text) != 1)
		fail_msg("%s: %s", text, why);
	assert_string_equal(specs[0].name, name);
	assert_int_equal(specs[0].attr.type, type);
	assert_int_equal(specs[0].attr.config, config);
	return &specs[0].attr;
}

static void expect_refusal(const char *text, const char *words)
{
	if (parse(text) >= 0 || !strstr(why, words))
		fail_msg("%s gave \"%s\", not \"%s\"", text, why, words);
}

static void generic_names_read_in_any_case_and_by_alias(void **state)
{
	(void)state;
	expect(" Task_Clock\r\n", "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	expect("FAULTS", "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	expect("cpu-cycles", "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	expect("branch-misses", "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
	expect("branch-load-misses", "branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005);
	expect("l1d-read-miss", "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000);
	expect("llc-stores", "LLC-stores", PERF_TYPE_HW_CACHE, 0x102);
	expect("dtlb-prefetch-misses", "dTLB-prefetch-misses", PERF_TYPE_HW_CACHE, 0x10203);
	expect("R1CB", "r1cb", PERF_TYPE_RAW, 0x1cb);
	expect("rffffffffffffffff", "rffffffffffffffff", PERF_TYPE_RAW, UINT64_MAX);
	expect_refusal("r1ffffffffffffffff", "no event is named");
	expect_refusal("iTLB-stores", "no event is named");
}

static void check_entry(const struct event_entry *entry, void *count)
{
	assert_int_equal(parse(entry->name), 1);
	assert_string_equal(specs[0].name, entry->name);
	assert_true(entry->description[0] && specs[0].default_period);
	for (uint64_t divisor = 2; divisor * divisor <= specs[0].default_period; divisor++)
		assert_int_not_equal(specs[0].default_period % divisor, 0);
	++*(int *)count;
}

static void every_listed_name_parses_to_itself_with_a_prime_period(void **state)
{
	int count = 0;

	(void)state;
	generic_each(check_entry, &count);
	assert_int_equal(count, 21 + 32);
}

static void the_kernel_is_excluded_unless_asked_for_or_needed(void **state)
{
	(void)state;
	assert_int_equal(parse("task-clock,cs,cycles:k,cycles:U:K,cs:u,cycles:ppp"), 6);
	assert_true(specs[0].attr.exclude_kernel && !specs[0].attr.exclude_user && !specs[0].privilege_given);
	assert_true(!specs[1].attr.exclude_kernel && !specs[1].privilege_given);
	assert_true(!specs[2].attr.exclude_kernel && specs[2].attr.exclude_user && specs[2].privilege_given);
	assert_true(!specs[3].attr.exclude_kernel && !specs[3].attr.exclude_user);
	assert_string_equal(specs[3].name, "cycles:uk");
	assert_true(specs[4].attr.exclude_kernel);
	assert_true(specs[5].attr.precise_ip == 3 && specs[5].attr.exclude_kernel &&
	            !specs[5].privilege_given);
}

static void groups_are_numbered_and_share_their_modifiers(void **state)
{
	(void)state;
	assert_int_equal(parse("wall, { cycles:p , instructions }:kD ,cs,{faults/period=5,overwrite/},"), 5);
	assert_true(specs[0].wall);
	for (int i = 0; i < 5; i++)
		assert_int_equal(specs[i].group, ((int[]){0, 1, 1, 0, 2})[i]);
	assert_string_equal(specs[1].name, "cycles:kDp");
	assert_true(specs[1].attr.pinned && !specs[2].attr.pinned && specs[2].attr.exclude_user);
	assert_false(specs[3].attr.exclude_user);
	assert_true(specs[4].attr.sample_period == 5 && specs[4].overwrite == 1);
}

static void watchpoints_take_a_length_and_an_access(void **state)
{
	const struct perf_event_attr *attr = expect("MEM:0x1000", "mem:0x1000", PERF_TYPE_BREAKPOINT, 0);

	(void)state;
	assert_true(attr->bp_addr == 0x1000 && attr->bp_len == 4 && attr->bp_type == HW_BREAKPOINT_RW);
	assert_int_equal(parse("mem:0x2000/8:w:u,mem:4096:x,mem:0x10/2:w/period=9/,cs"), 4);
	assert_true(specs[0].attr.bp_len == 8 && specs[0].attr.bp_type == HW_BREAKPOINT_W &&
	            specs[0].privilege_given);
	assert_true(specs[1].attr.bp_addr == 4096 && specs[1].attr.bp_type == HW_BREAKPOINT_X);
	assert_true(specs[2].attr.bp_len == 2 && specs[2].attr.sample_period == 9);
	expect_refusal("mem:0x10/3", "1, 2, 4 or 8");
	expect_refusal("mem:0x10:wx", "two watchpoints");
	expect_refusal("mem:main", "mem:ADDRESS");
}

static void pmu_terms_and_aliases_follow_sysfs(void **state)
{
	(void)state;
	fake_sys_use();

	const struct perf_event_attr *attr =
		expect("CPU/Event=0xCB,umask=0x1,period=100003/", "cpu/event=0xcb,umask=0x1,period=100003/",
	               PERF_TYPE_RAW, 0x1cb);

	assert_true(attr->sample_period == 100003 && !attr->freq && attr->exclude_kernel);
	expect("cpu/event=0x1cb, edge/k", "cpu/event=0x1cb, edge/k", PERF_TYPE_RAW, 0x1000400cb);
	assert_int_equal(expect("cpu/mem-loads,ldlat=30,name=Slow/", "Slow", PERF_TYPE_RAW, 0x1cd)->config1,
	                 30);
	assert_int_equal(expect("MEM-LOADS:p", "cpu/mem-loads/p", PERF_TYPE_RAW, 0x1cd)->config1, 3);
	expect("cpu/asks,umask=2/", "cpu/asks,umask=2/", PERF_TYPE_RAW, 0x201);
	assert_true(expect("cpu/config=7,freq=99/", "cpu/config=7,freq=99/", PERF_TYPE_RAW, 7)->freq);
	assert_false(expect("energy-pkg", "power/energy-pkg/", 23, 2)->exclude_kernel);
	assert_int_equal(parse("cpu/event=1,umask=2/,cpu/event=3/"), 2);

	expect_refusal("cpu/umask=0x100/", "it has 8 bits");
	expect_refusal("cpu/umsk=1/", "umask");
	expect_refusal("cpu/event=ten/", "not a number");
	expect_refusal("cpu/asks/", "umask=N");
	expect_refusal("cpu/loops/", "no term loops");
	expect_refusal("cpu/future=1/", "format");
	expect_refusal("shared", "more than one PMU");
	expect_refusal("../type/", "no event or PMU");
	files_move_sys(NULL);
}

static void tracepoints_take_their_number_from_tracefs(void **state)
{
	(void)state;
	fake_sys_use();
	assert_false(expect("SCHED:sched_switch", "sched:sched_switch", PERF_TYPE_TRACEPOINT, 316)
	                     ->exclude_kernel);
	assert_int_equal(expect("mixed:case_point/period=3/k", "mixed:case_point:k", PERF_TYPE_TRACEPOINT, 7)
	                         ->sample_period,
	                 3);
	expect_refusal("sched:sched_swich", "did you mean sched:sched_switch?");
	files_move_sys("/nonexistent");
	expect_refusal("sched:sched_switch", "tracefs");
	expect_refusal("cpu/event=1/", "no PMU on this machine");
	files_move_sys(NULL);
}

static bool pfm_is_loaded(void)
{
	void *handle = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD);

	return handle && dlclose(handle) == 0;
}

static void *need_skylake(void)
{
#ifndef __x86_64__
	SKIP("libpfm4 has Intel's tables only on x86");
#endif
	void *handle = dlopen("libpfm.so.4", RTLD_NOW);

	if (!handle)
		SKIP("libpfm4 is not installed");
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	return handle;
}

static void vendor_names_come_from_libpfm4_which_is_then_unloaded(void **state)
{
	(void)state;
	dlclose(need_skylake());
	errno = EDOM;
	assert_false(expect("HW_INTERRUPTS.received", "hw_interrupts.received", PERF_TYPE_RAW, 0x1cb)
	                     ->exclude_kernel);
	assert_int_equal(errno, EDOM);
	assert_false(pfm_is_loaded());
	assert_true(expect("inst_retired:any_p", "inst_retired:any_p", PERF_TYPE_RAW, 0xc0)->exclude_kernel);
	assert_true(
		expect("hw_interrupts.received/period=7/u", "hw_interrupts.received:u", PERF_TYPE_RAW, 0x1cb)
			->exclude_kernel);
	expect_refusal("hw_interrupts.recieved", "did you mean hw_interrupts.received?");
	unsetenv("LIBPFM_FORCE_PMU");
}

static void a_hosts_own_libpfm4_keeps_its_state(void **state)
{
	void *hosts = need_skylake();
	int (*initialize)(void) = (int (*)(void))dlsym(hosts, "pfm_initialize");
	int (*find)(const char *) = (int (*)(const char *))dlsym(hosts, "pfm_find_event");

	(void)state;
	setenv("LIBPFM_FORCE_PMU", "amd64_fam17h_zen2", 1);
	assert_int_equal(initialize(), 0);
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	for (int i = 0; i < 20; i++)
		expect("hw_interrupts.received", "hw_interrupts.received", PERF_TYPE_RAW, 0x1cb);
	assert_true(find("retired_instructions") >= 0);
	assert_true(find("hw_interrupts") < 0);
	((void (*)(void))dlsym(hosts, "pfm_terminate"))();
	dlclose(hosts);
	unsetenv("LIBPFM_FORCE_PMU");
}

static void a_mistake_is_told_its_cure(void **state)
{
	char long_name[600] = {0};

	(void)state;
	expect_refusal("task-clokc", "did you mean task-clock?");
	expect_refusal("pagefaults", "page-faults");
	expect_refusal("wall-clock", "wall");
	expect_refusal("cycles:z", "'z' is not an event modifier");
	expect_refusal("cycles:pppp", "modifier");
	expect_refusal("{cycles}z", "modifier");
	expect_refusal("{cycles", "closing brace");
	expect_refusal("cycles}", "closing brace");
	expect_refusal("{a,{b}}", "nest");
	expect_refusal("cs{cycles}", "comma");
	expect_refusal("faults/period=1", "closing slash");
	expect_refusal("faults/period=0/", "at least 1");
	expect_refusal("faults/event=1/", "no term event");
	expect_refusal("wall:u", "wall takes no");
	expect_refusal(" , ", "no event is named");
	expect_refusal("cs,cs,cs,cs,cs,cs,cs,cs,cs", "at most 8");
	expect_refusal(memset(long_name, 'a', sizeof(long_name) - 1), "longer than");
}

static void only_linux_6_16_and_6_17_are_kept_from_clock_limits(void **state)
{
	(void)state;
	assert_true(perf_clock_limit_freezes("6.16.0-rc1") && perf_clock_limit_freezes("6.17") &&
	            perf_clock_limit_freezes("6.17.4-arch"));
	assert_false(perf_clock_limit_freezes("6.1.0") || perf_clock_limit_freezes("6.15.9") ||
	             perf_clock_limit_freezes("6.18.0") || perf_clock_limit_freezes("5.16.1") ||
	             perf_clock_limit_freezes("6.160") || perf_clock_limit_freezes(""));
}

UNIT_MAIN(cmocka_unit_test(generic_names_read_in_any_case_and_by_alias),
          cmocka_unit_test(every_listed_name_parses_to_itself_with_a_prime_period),
          cmocka_unit_test(the_kernel_is_excluded_unless_asked_for_or_needed),
          cmocka_unit_test(groups_are_numbered_and_share_their_modifiers),
          cmocka_unit_test(watchpoints_take_a_length_and_an_access),
          cmocka_unit_test(pmu_terms_and_aliases_follow_sysfs),
          cmocka_unit_test(tracepoints_take_their_number_from_tracefs),
          cmocka_unit_test(vendor_names_come_from_libpfm4_which_is_then_unloaded),
          cmocka_unit_test(a_hosts_own_libpfm4_keeps_its_state), cmocka_unit_test(a_mistake_is_told_its_cure),
          cmocka_unit_test(only_linux_6_16_and_6_17_are_kept_from_clock_limits))
